#!/usr/bin/env bats
# presto-slots plan, as an ordinary user, on a node whose interfaces are real and whose cards are made up.
# shellcheck disable=SC2154 # node.bash and bats' `run` set variables

bats_require_minimum_version 1.5.0
load ../stress/node
load live_node

@test "TCP takes the interface of the best default route, and the caller's CPUs" {
  ip_batch 'link add aaa up type veth peer name far' 'link set far up' 'addr add 198.51.100.5/24 dev aaa' \
    'route add default via 198.51.100.1 metric 200'
  connects_as 'eth0 192.0.2.11' --ucx tcp
  connects_as 'aaa 198.51.100.5' --ucx tcp --address 198.51.100.0/24
  cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
  as_alice+=(taskset -c "$cpu")
  gives "$cpu" .cpus --gpus off
}

@test "an interface without a carrier is not used, and loopback alone draws a warning" {
  node ip link set peer0 down
  run -0 plan --ucx tcp
  [[ $output == *127.0.0.1*"[address-loopback]"* ]]
  run -1 plan --ucx tcp --address eth0
  [[ $output == *"network interface eth0 is down [address-missing]"* ]]
}

@test "an IPv6-only node gives its lasting global address, but not to workers with UCX" {
  ip_batch 'addr flush dev eth0' 'addr add 169.254.3.3/16 dev eth0' 'addr add fe80::5/64 dev eth0 nodad' \
    'addr add 2001:db8::99/64 dev eth0 nodad preferred_lft 0' 'addr add 2001:db8::11/64 dev eth0 nodad' \
    'route add ::/0 via fe80::1 dev eth0'
  gives 2001:db8::11 .address --ucx off --workers 1
  run -1 plan --ucx tcp --workers 1
  [[ $output == *"the address on eth0 is IPv6"*"[address-is-ipv6]"* ]]
}

@test "EFAs are rails by their PCI id, and every worker has the primary interface's address" {
  efa_node --gpus 8 4
  gives "$(echo rdmap{145,145,162,162,179,179,196,196}s0:1,eth0)" .env.UCX_NET_DEVICES
  gives '192.0.2.11 GPU-00000000-aaaa-bbbb-cccc-dddddddddddd' '.address, .env.CUDA_VISIBLE_DEVICES' --workers 1
}

@test "fewer EFAs than the instance type or the site expects give found, expected and the remedy" {
  efa_node 1
  run -1 plan --ucx efa
  [[ $output == *"found 1 EFA device, expected 4 on g7e.48xlarge [rails-missing]"*"each NetworkCardIndex 0-3"* ]]
  put $'/run/site.toml=[expected_rails]\nefa = 2'
  run -1 plan --ucx efa --config /run/site.toml
  [[ $output == *"found 1 EFA device, expected 2 by the site"*"each NetworkCardIndex 0-1"* ]]
  node rm /sys/class/infiniband/rdmap145s0
  run -1 plan --ucx efa
  [[ $output == *"found 0 EFA devices"*"The EFA at 0000:91:00.0 has no verbs device"*"modprobe efa"* ]]
}

@test "without any EFA, efa is refused and auto warns that it takes TCP" {
  efa_node 0
  run -1 plan --ucx efa
  [[ $output == *"found 0 EFA devices, expected 4 on g7e.48xlarge"*"NetworkCardIndex 0-3"* ]]
  run -0 plan
  [[ $output == *"warning: EFA is passed over"*"auto chose tcp"* ]]
}

@test "each port of a card has its own fabric, state and interface" {
  bare_sysfs
  card 21 -1 ib0 ib1 eth3
  port hca 1 InfiniBand '2: INIT'
  port hca 2 InfiniBand '4: ACTIVE'
  port hca 3 Ethernet '4: ACTIVE'
  connects_as 'hca:2,eth0 192.0.2.11'
  ip_batch 'addr add 10.0.0.1/24 dev ib0' 'addr add 10.0.1.1/24 dev ib1' 'addr add 10.0.2.1/24 dev eth3'
  connects_as 'hca:2,ib1 10.0.1.1' --rails hca
  connects_as 'hca:3,eth3 10.0.2.1' --ucx roce
}

@test "an IPoIB partition carries the address where its parent has none" {
  bare_sysfs
  card 21 -1 ib0
  port hca 1 InfiniBand '4: ACTIVE'
  add_vlan ib0 ib0.8001
  node ip addr add 10.8.0.1/16 dev ib0.8001
  connects_as 'hca:1,ib0.8001 10.8.0.1' --ucx ib
}

@test "RoCE under a bond and a VLAN has the address of the VLAN" {
  bare_sysfs
  card 21 -1 left right
  port lag 1 Ethernet '4: ACTIVE'
  add_bond bond0
  ip_batch 'link set left down' 'link set right down' 'link set left master bond0 up' 'link set right master bond0 up'
  add_vlan bond0 bond0.7
  node ip addr add 10.7.0.1/16 dev bond0.7
  eventually connects_as 'lag:1,bond0.7 10.7.0.1' --ucx roce
}

@test "soft-RoCE lies where the card under its interface does" {
  bare_sysfs --gpus 2
  export HWLOC_SYNTHETIC='pack:2 [numa] core:512 pu:1'
  put /sys/bus/pci/devices/0000:1{0:00.0/numa_node=0,1:00.0/numa_node=1}
  card 21 1 one
  card 22 0 zero
  add_vlan zero zero.7
  ip_batch 'addr add 10.0.0.1/24 dev zero.7' 'addr add 10.0.1.1/24 dev one'
  unset card
  port rxe0 1 Ethernet '4: ACTIVE'
  port rxe1 1 Ethernet '4: ACTIVE'
  put /sys/class/infiniband/{rxe0/parent=one,rxe1/ports/1/gid_attrs/ndevs/1=zero.7}
  gives 'rxe1:1 10.0.0.1 rxe0:1 10.0.1.1' '.rails[], .address' --ucx roce
  gives 'n n' '.env.UCX_UD_VERBS_ETH_DGID_CHECK' --ucx roce
}

@test "a card's device for subnet management is no rail" {
  bare_sysfs
  card 21 -1
  port data 1 InfiniBand '4: ACTIVE'
  port management 1 InfiniBand '4: ACTIVE'
  put "$card/infiniband_verbs/uverbs0/ibdev=data"
  connects_as 'data:1,eth0 192.0.2.11'
}

@test "an iWARP device is no RoCE rail" {
  bare_sysfs
  card 21 -1 eth1
  port irdma0 1 Ethernet '4: ACTIVE'
  put '/sys/class/infiniband/irdma0/node_type=4: RNIC'
  run -0 plan
  [[ $output == *"irdma0 is neither EFA, InfiniBand nor RoCE"*"auto chose tcp"* ]]
}

@test "the site's list hides a card with its rails and interfaces" {
  bare_sysfs
  card 21 -1 storage
  port hca0 1 InfiniBand '4: ACTIVE'
  card 22 -1 ib1
  port hca1 1 InfiniBand '4: ACTIVE'
  ip_batch 'addr add 10.0.0.1/24 dev storage' 'addr add 10.0.1.1/24 dev ib1'
  put '/run/site.toml=ignored_devices = ["0000:21:*"]'
  connects_as 'hca0:1,hca1:1,storage,ib1 10.0.0.1'
  connects_as 'hca1:1,ib1 10.0.1.1' --config /run/site.toml
  run -1 plan --config /run/site.toml --address storage
  [[ $output == *"storage is on the site's list of ignored devices"* ]]
}

@test "a step gets its own GPUs, whether or not the others' device files are closed to it" {
  efa_node --gpus 4 4
  # The driver numbers the device files against PCI order.
  for gpu in 0 1 2 3; do node sed -i "/Minor/s/$gpu\$/$((3 - gpu))/" "/proc/driver/nvidia/gpus/0000:1$gpu:00.0/information"; done
  export SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1
  gives '0000:10:00.0 GPU-00000000 0000:11:00.0 GPU-00000001' '.gpu.pci, .env.CUDA_VISIBLE_DEVICES[:12]'
  node chmod 600 /dev/nvidia{2,3}
  gives '0000:12:00.0 GPU-00000002 0000:13:00.0 GPU-00000003' '.gpu.pci, .env.CUDA_VISIBLE_DEVICES[:12]'
  unset SLURM_STEP_GPUS
  run -0 plan
  [[ $output == *"[gpus-not-granted]"* ]]
}

# pci_function PATH VENDOR DEVICE CLASS: below /sys/devices, where hwloc finds it. Sets $card.
pci_function() {
  card=/sys/devices/$1
  put "$card"/{vendor=0x"$2",device=0x"$3",class=0x"$4"00,numa_node=-1}
  node ln -s "$card" /sys/bus/pci/devices/
}

# bridge PATH FIRST_BUS LAST_BUS: hwloc reads the buses behind it from its configuration space.
bridge() {
  pci_function "$1" 15b3 1979 0604
  local bus=${1: -7:2}
  # shellcheck disable=SC2016 # for the inner shell
  node bash -ec '{ head -c 14 /dev/zero; printf "\x01"; head -c 9 /dev/zero; printf "\x$2\x$3\x$4"; head -c 229 /dev/zero
    } > "$1/config"' - "$card" "$bus" "$2" "$3"
}

# Two GPUs that each share a switch with a DMA function, whose cards are elsewhere and in the other order.
data_direct_node() {
  local gpu switch
  bare_sysfs
  for gpu in 0 1; do
    switch=pci000$((8 + gpu)):00/000$((8 + gpu)):00:00.0
    bridge "$switch" 01 03
    bridge "$switch/000$((8 + gpu)):01:00.0" 02 03
    pci_function "$switch/000$((8 + gpu)):01:00.0/000$((8 + gpu)):02:00.0" 10de 31c2 0302
    pci_function "$switch/000$((8 + gpu)):01:00.0/000$((8 + gpu)):02:01.0" 15b3 2100 0801
    dma[gpu]=$card
    pci_function "pci000$((2 - gpu)):00/000$((2 - gpu)):00:01.0" 15b3 1023 0207
    port "hca$gpu" 1 InfiniBand '4: ACTIVE'
    put "/sys/class/infiniband/hca$gpu/made_up_dma_path=${dma[gpu]#/sys}"
    cards[gpu]=$card
  done
}

@test "data-direct cards are paired with their GPUs by the driver, for an ordinary user" {
  data_direct_node
  run -0 plan
  [[ $output == *"the driver does not tell which data-direct card"*"[locality-unknown]"* ]]
  node mkdir /run/lib
  for name in libibverbs libmlx5; do node ln -s /mnt/tests/doubles/data-direct.so /run/lib/$name.so.1; done
  export LD_LIBRARY_PATH=/run/lib
  gives 'hca0:1 hca1:1' '.rails[]'
  run -0 plan
  [[ $output != *"data-direct"* ]]
}

@test "data-direct cards are paired by their vital product data, where those can be read" {
  data_direct_node
  for gpu in 0 1; do
    printf '\x90\x04\x00V3\x01%s\x78' $gpu | node tee "${dma[gpu]}/vpd" "${cards[gpu]}/vpd" > /dev/null
  done
  gives 'hca0:1 hca1:1' '.rails[]'
}

@test "a slow port with the default route, a virtual function and another subnet's port are left out" {
  bare_sysfs
  card 21 -1 rail
  port fast 1 Ethernet '4: ACTIVE'
  card 22 -1 virtual
  port vf 1 Ethernet '4: ACTIVE'
  node ln -s ../../pci0000:21/0000:21:00.0 "$card/physfn"
  card 23 -1 front
  port slow 1 Ethernet '4: ACTIVE'
  put "$card/device=0x1015" /sys/class/infiniband/{{fast,vf}/ports/1/rate='400 Gb/sec',slow/ports/1/rate='25 Gb/sec'}
  ip_batch 'addr add 10.0.0.1/24 dev rail' 'addr add 10.0.0.2/24 dev virtual' 'addr add 10.0.1.1/24 dev front' \
    'route replace default via 10.0.1.9'
  gives 'fast:1 10.0.0.1' '.rails[], .address' --workers 1
  run -0 plan
  [[ $output == *"vf:1 "*"a virtual function"*"slow:1 "*"ConnectX-4 Lx"*"has the default route"* ]]
  for bus in 24 25 26; do
    card $bus -1
    port hca$bus 1 InfiniBand '4: ACTIVE'
    put "/sys/class/infiniband/hca$bus/ports/1/sm_lid=0x$((bus == 24 ? 7 : 1))"
  done
  gives 'hca25:1 hca26:1' '.rails[]' --workers 1 --ucx ib
}
