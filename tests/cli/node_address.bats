#!/usr/bin/env bats
# Which address a node takes as its own, with real routes and real name lookups.
# shellcheck disable=SC2154 # node.bash and bats' `run` set variables

bats_require_minimum_version 1.5.0
load ../stress/node
load live_node

# eth0 is on Slurm's network, and the default route leaves by pub0.
two_networks() {
  ip_batch 'link add pub0 up type veth peer name far' 'link set far up' 'addr add 203.0.113.11/24 dev pub0' \
    'route replace default via 203.0.113.1'
  put '/run/nsswitch.conf=hosts: files'
  node mount --bind /run/nsswitch.conf /etc/nsswitch.conf
  hosts
  node mount --bind /run/hosts /etc/hosts
  export SLURM_CONF=/run/slurm.conf SLURMD_NODENAME=n01
}

hosts() { put "/run/hosts=$(printf '%s\n' '127.0.0.1 localhost' "$@")"; }
slurm_conf() { put "/run/slurm.conf=$(printf '%s\n' "$@")"; }

@test "NodeAddr is the node's address, even if it is a secondary one and the node's name is public" {
  two_networks
  connects_as 'pub0 203.0.113.11'
  hosts '203.0.113.11 n01' '203.0.113.12 n02'
  node ip addr add 192.0.2.21/24 dev eth0
  slurm_conf 'NodeName=other NodeAddr=203.0.113.7' 'NodeName=n[00-02],big NodeAddr=192.0.2.[20-22,40] CPUs=2'
  gives 192.0.2.21 .address --workers 1 --ucx off
  gives 192.0.2.21 .address --workers 1 --ucx off --address eth0
  # UCX listens only on the first.
  connects_as 'eth0 192.0.2.11'
  connects_as 'eth0 192.0.2.21' --address 192.0.2.21/32
  connects_as 'pub0 203.0.113.11' --address pub0
}

@test "where the node's name is 127.0.1.1 or public, the route to another node tells, and then that to slurmctld" {
  two_networks
  slurm_conf 'SlurmctldHost=head(203.0.113.2)' 'NodeName=n[01-02]'
  for own in 127.0.1.1 203.0.113.11; do
    hosts "$own n01" '192.0.2.12 n02'
    connects_as 'eth0 192.0.2.11'
  done
  hosts '127.0.1.1 n01' '192.0.2.2 head'
  slurm_conf 'SlurmctldHost=head' 'NodeName=n[01-02]'
  SLURM_LAUNCH_NODE_IPADDR=203.0.113.9 connects_as 'eth0 192.0.2.11'
}

@test "without slurm.conf, srun's address tells unless it is loopback or behind the default route" {
  two_networks
  for srun in 192.0.2.1 192.0.2.11; do SLURM_LAUNCH_NODE_IPADDR=$srun connects_as 'eth0 192.0.2.11'; done
  for srun in 127.0.0.1 198.51.100.9 login; do SLURM_LAUNCH_NODE_IPADDR=$srun connects_as 'pub0 203.0.113.11'; done
  hosts "192.0.2.11 $(hostname)"
  SLURM_LAUNCH_NODE_IPADDR=198.51.100.9 connects_as 'eth0 192.0.2.11'
}

@test "a lookup that hangs is given up, with a warning" {
  two_networks
  slurm_conf 'NodeName=n[01-02]'
  node mkfifo -m 644 /run/silent
  node mount --bind /run/silent /etc/hosts
  run -0 plan --workers 1
  [[ $output == *203.0.113.11*"could not be looked up in time"*"[address-guessed]"* ]]
}

@test "a floating /32 is not the node's address, though it comes first" {
  ip_batch 'addr flush dev eth0' 'addr add 198.51.100.99/32 dev eth0' 'addr add 192.0.2.11/24 dev eth0' \
    'addr add 198.51.100.98/32 dev lo'
  connects_as 'eth0 192.0.2.11'
  node ip route add default via 192.0.2.1
  SLURM_LAUNCH_NODE_IPADDR=198.51.100.99 connects_as 'eth0 192.0.2.11'
  run -0 plan --workers 1
  [[ $output == *"only on the first address of eth0"*"[address-not-first]"* ]]
}

@test "an address with a label does not count as the first, and UCX cannot use it" {
  ip_batch 'addr flush dev eth0' 'addr add 198.51.100.99/24 dev eth0 label eth0:vip' 'addr add 192.0.2.11/24 dev eth0'
  run -0 plan --workers 1 --address 192.0.2.0/24
  [[ $output != *"[address-not-first]"* ]]
  run -0 plan --workers 1 --address 198.51.100.0/24
  [[ $output == *"[address-not-first]"* ]]
}

@test "with routing to the host, the address is that on lo, unless UCX is to listen and the uplink is in a network" {
  ip_batch 'addr flush dev eth0' 'addr add 192.0.2.11/32 dev lo' 'route add default via 192.0.2.1 dev eth0 onlink'
  gives 192.0.2.11 .address --workers 1 --ucx off
  run -0 plan --ucx tcp
  [[ $output == *"the node's address is on lo, where UCX accepts no connection"*"[address-loopback]"* ]]
  ip_batch 'addr add 198.51.100.1/31 dev eth0' 'route replace default via 198.51.100.0 src 192.0.2.11'
  connects_as 'eth0,lo 192.0.2.11'
  ip_batch 'addr flush dev eth0' 'addr add 203.0.113.11/24 dev eth0' 'addr add 198.51.100.1/31 dev eth0' \
    'route replace default via 198.51.100.0 src 192.0.2.11'
  gives 192.0.2.11 .address --workers 1 --ucx off
  connects_as 'eth0 203.0.113.11'
  run -0 plan --ucx tcp
  [[ $output == *"[address-of-uplink]"* && $output != *warning* ]]
}

@test "a public card of the same model is no TCP rail" {
  two_networks
  bare_sysfs
  for name in 21:eth0 22:pub0; do
    card "${name%:*}" -1
    put "/sys/class/net/${name#*:}/operstate=up"
    node ln -s "$card" "/sys/class/net/${name#*:}/device"
  done
  slurm_conf 'NodeName=n01 NodeAddr=192.0.2.11'
  connects_as 'eth0 192.0.2.11' --ucx tcp
}
