#!/usr/bin/env bats
# rig: GPUS=8
# srun --presto-ucx=efa with the real probe and UCX 1.22, on made-up g7e.48xlarge nodes. n1 and n2 have all four
# EFAs; n3 has one, as after a default launch.
# shellcheck disable=SC2016 # single quotes are for the worker

load cluster
load efa

efa=(-w "n[1-2]" --presto-workers=4 --presto-ucx=efa --presto-gpus=off)

setup_file() {
  need_conda_ucx
  g7e_nodes n1 n2
  efa_node n3 --gpus 8 1
}

setup() {
  cluster_setup
  reset_wire
}

@test "pairs of GPU workers share an EFA and the primary ENA's address, and each exchanges with every other" {
  workers -w "n[1-2]" --presto-workers=8 --presto-ucx=efa --presto-verify=off
  is "$(seen UCX_NET_DEVICES) " "$(printf 'rdmap%ss0:1,eth0 ' {,}{145,145,162,162,179,179,196,196})"
  is "$(seen PRESTO_INTERNAL_ADDRESS) " "$(printf '192.0.2.%s ' {11,12}{,,,,,,,})"
  is "$(grep -h '^UCX_TLS=' task-* | sort -u)" UCX_TLS=tcp,srd,cuda_copy
  user srun -w "n[1-2]" --presto-workers=8 --presto-ucx=efa --presto-timeout=100 --presto-dir=run \
    "$PREFIX/tests/ucx-worker" exchange run --only 0,3,5,6,9,10,12,15
  [ "$status" = 0 ]
  [ "$(lines_with "1 MiB intact with 7 workers")" = 8 ]
  for device in "$WIRE"/n[12].rdmap*; do [ "$(received_mib "${device##*/}")" -ge 7 ]; done
}

@test "UCX's own io_demo, run as the workers, reaches every other over EFA and checks what arrives" {
  user srun -w "n[1-2]" --presto-workers=2 --presto-ucx=efa --presto-gpus=off --presto-timeout=100 --presto-dir=run sh -c '
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:${0%/*}
    "$0" -q -d 256K:256K -p $PRESTO_UCX_PORT > server-$PRESTO_WORKER_ID &
    "$0" -q -d 256K:256K -o write -i 24 -c 60 -y 0.5 $(jq -r "$1" run/step.json) > client-$PRESTO_WORKER_ID || exit
    touch done-$PRESTO_WORKER_ID
    until [ "$(ls done-* | wc -l)" = 4 ]; do sleep 0.1; done
    kill $!' "$EFA_UCX/bin/io_demo" '.slots[] | select(.node != env.SLURMD_NODENAME) | "\(.address):\(.ucx_port)"'
  tail -n 5 client-* server-*
  [ "$status" = 0 ]
  [ "$(received_mib)" -ge 24 ]
}

@test "a fault of CUDA's transports is found also where the proof follows" {
  UCX_CUDA_COPY_MAX_POLL=many refused ucx-start-failed -w "n[1-2]" --presto-workers=2 --presto-ucx=efa
}

@test "auto chooses EFA, two CPU workers take two EFAs each, and one node leaves the wire untested" {
  workers -w n1 --presto-workers=2 --presto-gpus=off
  is "$(seen UCX_NET_DEVICES)" "rdmap145s0:1,rdmap162s0:1,eth0 rdmap179s0:1,rdmap196s0:1,eth0"
  is "$(seen UCX_TLS)" "tcp,srd,sysv,self tcp,srd,sysv,self"
  is "$(seen UCX_MAX_RNDV_RAILS)" "2 2"
  [ "$(lines_with "auto chose efa")" = 1 ]
  [ "$(lines_with "the wire was not tested [wire-untested]")" = 1 ]
}

@test "a node with too few EFAs is named, with found, expected and the remedy" {
  refused rails-missing -N3 --presto-workers=4 --presto-ucx=efa
  [[ $output == *"error: n3: found 1 EFA device, expected 4 on g7e.48xlarge"*"each NetworkCardIndex 0-3"* ]]
}

@test "a node with no EFA does not fall back to TCP" {
  on-node n3 sh -ec 'mkdir /run/away; mv /sys/class/infiniband/rdmap145s0 /sys/bus/pci/devices/0000:91:00.0 /run/away'
  refused rails-missing -w n3 --presto-workers=4 --presto-ucx=efa
  on-node n3 sh -ec 'cd /run/away; mv rdmap145s0 /sys/class/infiniband; mv 0000:91:00.0 /sys/bus/pci/devices'
  [[ $output == *"error: n3: found 0 EFA devices, expected 4"*NetworkCardIndex* ]]
}

@test "a silent fabric names the security group, once for all nodes and rails" {
  wire_switch drop 50
  refused efa-security-group "${efa[@]}"
  [[ $output == *"error: n[1-2]: "*"outbound rule to itself"* ]]
  user srun "${efa[@]}" --presto-verify=node true
  [ "$status" = 0 ]
}

@test "a fault of one EFA on one node names both" {
  wire_switch broken.n2.2 5
  refused verbs-open-failed "${efa[@]}"
  [[ $output == *"error: n2: slot 2: rail rdmap179s0:1: "*"Input/output error"* ]]
}

@test "a probe that crashes or hangs refuses the step, and the same daemon serves the next" {
  daemon=$(< "$CLUSTER/n2.service")
  wire_switch crash.n2 11
  refused probe-crashed "${efa[@]}"
  [[ $output == *"error: n2: the probe was killed by signal 11"* ]]
  reset_wire
  wire_switch cost.n2 600000000
  refused probe-hung -w n2 --presto-workers=4 --presto-ucx=efa --presto-timeout=6
  [[ $output == *"error: n2: the probe hung while "* ]]
  reset_wire
  run ! pgrep presto-probe
  user srun "${efa[@]}" true
  [ "$status" = 0 ]
  kill -0 "$daemon"
}

@test "what each EFA carried is kept, and the idle ones draw one warning" {
  user srun "${efa[@]}" --presto-dir=run "$PREFIX/tests/ucx-worker" exchange run --only 0,4 --megabytes 4
  [ "$status" = 0 ]
  [ "$(lines_with "[rail-idle]")" = 1 ]
  [[ $output == *"next to nothing over rdmap162s0:1, rdmap179s0:1, rdmap196s0:1"* ]]
  is "$(jq -c '[.node, (.rails[].received_bytes / 1048576 | floor)]' run/counters-n2.json)" '["n2",4,0,0,0]'
  [ "$(stat -c %U run/counters-n1.json)" = tester ]
}

@test "a worker that fails draws no warning of idle rails, on its node or on those that are stopped with it" {
  user srun "${efa[@]}" --presto-dir=run sh -c '[ $PRESTO_WORKER_ID != 5 ] || exit 3; exec sleep 20'
  [ "$status" != 0 ]
  [ "$(lines_with "[rail-idle]")" = 0 ]
  [ -s run/counters-n1.json ]
}
