#!/usr/bin/env bats
# Nodes whose ports are all up, and whose links are not sound.

load cluster
load efa

step=(srun -w "n1,n2" --presto-workers=2 --presto-ucx=ib)
port=/sys/class/infiniband/mlx5_1/ports/1

# put NODE FOLDER NAME=VALUE...
put() {
  # shellcheck disable=SC2016
  on-node "$1" bash -ec 'mkdir -p "$1"; for pair in "${@:2}"; do echo "${pair#*=}" > "$1/${pair%%=*}"; done' - "${@:2}"
}

setup_file() {
  need_conda_ucx
  infiniband_nodes n1 n2
  export UCX_TLS=ib,tcp # the doubles have no rc
}

@test "a card in an older slot is sound, and one that has lost lanes is named" {
  local old=/sys/devices/pci0000:a2/0000:a2:00.0 slot=/sys/devices/pci0000:a1/0000:a1:00.0
  local card=$slot/0000:a2:00.0
  put n2 $slot vendor=0x1000 device=0xc030 class=0x060400 max_link_width=16 'max_link_speed=16.0 GT/s PCIe'
  on-node n2 sh -ec "mv $old $card; ln -s $card $old; ln -sfn $card /sys/bus/pci/devices/0000:a2:00.0"
  put n2 $card {max,current}_link_width=16 'max_link_speed=32.0 GT/s PCIe' 'current_link_speed=16.0 GT/s PCIe'
  user "${step[@]}" --presto-verify=off true
  is "$status $(lines_with '[pcie-link-degraded]')" '0 0'
  put n2 $card current_link_width=4
  user "${step[@]}" --presto-verify=off true
  [[ $status = 0 && $output == *"n2: slot 1: "*"mlx5_1:1, has trained to 4 of 16 lanes [pcie-link-degraded]"* ]]
  run -0 on-node n2 presto-slots status
  is "$(lines_with '[pcie-link-degraded]')" 1
}

@test "a port that went down long ago is sound, and one that flaps now is named" {
  put n2 $port/counters link_downed=40
  start-daemon n2
  user "${step[@]}" true
  is "$status $(lines_with '[port-unstable]')" '0 0'
  put n2 $port/counters link_downed=47
  user "${step[@]}" --presto-verify=off true
  [[ $status = 0 && $output == *"n2: slot 1: rail mlx5_1:1 went down 7 times in the last "*"[port-unstable]"* ]]
}

@test "a port that flaps during the proof is named" {
  put n2 $port/counters link_downed=0
  # shellcheck disable=SC2016
  in_background on-node n2 bash -c 'for count in {1..6000}; do echo "$count" > "$1.new"; mv "$1.new" "$1"; sleep .01; done' \
    - $port/counters/link_downed
  user "${step[@]}" true
  [[ $status = 0 && $output == *"n2: rail mlx5_1:1 went down "*" during the proof [port-unstable]"* ]]
}

@test "a port that goes down while the workers run is named by the report" {
  put n2 $port/counters link_downed=0
  on-node n2 chmod 666 $port/counters/link_downed
  user "${step[@]}" --presto-verify=off --presto-dir=run sh -c "[ \$SLURMD_NODENAME = n1 ] || echo 1 > $port/counters/link_downed"
  [ "$status" = 0 ]
  is "$(jq -c '.rails."mlx5_1:1".errors' run/counters-n2.json)" '{"link_downed":1}'
  run presto-slots report run
  [[ $output == *"n2: rail mlx5_1:1 went down 1 time during the run [port-unstable]"* ]]
}

@test "a node in another partition is refused with its key" {
  for node in n1 n2; do
    for rail in 0 1; do put $node /sys/class/infiniband/mlx5_$rail/ports/1/pkeys 0=0x7fff 1=0x0000 2=0x8021; done
  done
  user "${step[@]}" --presto-verify=off true
  is "$status $(lines_with '[partitions-differ]')" '0 0'
  put n2 $port/pkeys 2=0x8034
  refused partitions-differ "${step[@]:1}" --presto-verify=off
  [[ $output == *"n2: InfiniBand partition key 0x7fff, 0x8034 on mlx5_1:1, "* ]]
}
