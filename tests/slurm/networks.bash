# shellcheck shell=bash
# Network cards for the rig's nodes: made-up PCI functions over real interfaces, with real routes and firewalls.
# For .bats files (`load networks`), whose teardown calls reset_networks.

rig_nodes() { find "$CLUSTER" -maxdepth 1 -name 'n*.holder' -printf '%f\n' | sed 's/\..*//' | sort -V; }

# on_each_node SCRIPT: @ in it is the node's number.
on_each_node() {
  local node
  for node in $(rig_nodes); do on-node "$node" sh -ec "${1//@/${node#n}}"; done
}

# second_card SWITCH ADDRESS: each node gets eth1 on that switch, and both eth0 and eth1 become cards of one
# model. The rig's own switch is br0, and @ in the address is the node's number.
second_card() {
  local node
  [ "$1" = br0 ] || ip link add "$1" up type bridge
  for node in $(rig_nodes); do
    ip link add "${node}eth1" up master "$1" type veth peer name eth1 netns "$(< "$CLUSTER/$node.holder")"
  done
  # shellcheck disable=SC2016 # for the nodes' shells
  on_each_node "ip addr add $2 dev eth1; ip link set eth1 up"'
    mount -t tmpfs -o mode=755 made-up /sys/class
    mkdir /sys/class/net
    ln -s /sys/devices/virtual/net/lo /sys/class/net/
    for k in 0 1; do
      card=/run/pci/0000:1$k:00.0
      mkdir -p $card/net/eth$k
      echo 0x1d0f > $card/vendor
      echo 0xec20 > $card/device
      ln -s /sys/devices/virtual/net/eth$k/* $card/net/eth$k/
      ln -s $card $card/net/eth$k/device
      ln -s $card/net/eth$k /sys/class/net/
    done'
  for node in $(rig_nodes); do start-daemon "$node"; done
  second_switch=$1
}

# firewall nK RULE: for what comes into the node.
firewall() {
  on-node "$1" nft "add table inet test; add chain inet test input { type filter hook input priority 0; };
    add rule inet test input $2"
}

reset_networks() {
  local node
  nft flush ruleset
  on_each_node 'nft flush ruleset; tc qdisc del dev eth0 root 2> /dev/null || true'
  [ -n "${second_switch:-}" ] || return 0
  # The next test's cards have the same addresses and other MACs, so no neighbour may remember these.
  on_each_node 'ip link del eth1; umount /sys/class; rm -r /run/pci; ip route flush root 198.51.0.0/16
    ip route replace default via 192.0.2.1'
  on_each_node 'ip neigh flush all'
  ip neigh flush dev br0
  [ "$second_switch" = br0 ] || ip link del "$second_switch"
  for node in $(rig_nodes); do start-daemon "$node"; done
}

# all_to_all SRUN_OPTION...: the workers of this step all exchange a payload with each other.
all_to_all() {
  rm -rf run
  user srun "$@" --presto-dir=run "$PREFIX/tests/ucx-worker" exchange run --patience 30
  # shellcheck disable=SC2154 # `user` sets it
  [ "$status" = 0 ]
  is "$(lines_with ' intact with ')" "$(jq '.slots | length' run/step.json)"
}

addresses() { jq -r '[.slots[].address] | join(" ")' run/step.json; }
