#!/usr/bin/env bats
# rig: NODES=2
# Nodes with two cards, on which every worker must reach every other through real UCX and real routes.
# shellcheck disable=SC2016,SC2317 # scripts for the nodes' shells, and functions that are called by name

load cluster
load networks

step=(-N2 --presto-workers=2 --presto-ucx=tcp --presto-timeout=12)
on_own_cards() { is "$(addresses)" "192.0.2.11 ${1}1 192.0.2.12 ${1}2"; }

teardown() {
  reset_networks
  cluster_teardown
}

# with_each_ucx FUNCTION: Debian's 1.13, and then conda-forge's 1.22.
with_each_ucx() {
  "$1"
  [ -n "${PRESTO_CONDA_UCX:-}" ] || skip "it passed on UCX 1.13; 1.22 needs micromamba, which is not installed"
  LD_LIBRARY_PATH=$PRESTO_CONDA_UCX/lib "$1"
}

# exec_all_to_all [OPTION...]: the same without the plugin. The workers find each other in the last step's step.json.
exec_all_to_all() {
  user srun -N2 --ntasks-per-node=2 presto-slots exec --ucx=tcp --port=10000 "$@" -- \
    "$PREFIX/tests/ucx-worker" exchange run --patience 30
  is "$status $(lines_with ' intact with ')" "0 4"
}

@test "with a subnet for each card, slots keep their cards' addresses, proven or not" {
  second_card br1 198.51.100.1@/24
  connect() {
    all_to_all "${step[@]}"
    on_own_cards 198.51.100.1
    all_to_all "${step[@]}" --presto-verify=off --presto-rails=eth0,eth1
    exec_all_to_all
  }
  with_each_ucx connect
}

@test "slots keep their cards where the nodes' kernels list them in different orders" {
  second_card br1 198.51.100.1@/24
  on_each_node 'ip route del default' # by which UCX would tell the two apart
  on-node n2 sh -c 'cd /sys/class/net; card=$(readlink eth0); rm eth0; ln -s "$card" eth0'
  [ "$(on-node n1 ls -f /sys/class/net | grep eth)" != "$(on-node n2 ls -f /sys/class/net | grep eth)" ]
  connect() {
    all_to_all "${step[@]}"
    on_own_cards 198.51.100.1
    exec_all_to_all
    all_to_all "${step[@]}" --presto-verify=off
    all_to_all "${step[@]}" --presto-workers=1
  }
  with_each_ucx connect
}

@test "with both cards in one subnet, slots keep their cards' addresses, proven or not" {
  second_card br0 192.0.2.2@/24
  connect() {
    all_to_all "${step[@]}"
    on_own_cards 192.0.2.2
    all_to_all "${step[@]}" --presto-verify=off --presto-rails=eth0,eth1
    exec_all_to_all
  }
  with_each_ucx connect
}

@test "an address by hand is reached though the route to it leaves by another card" {
  second_card br1 198.51.@.1/24
  on_each_node 'ip route add 198.51.$((3 - @)).0/24 via 192.0.2.1$((3 - @))'
  all_to_all "${step[@]}" --presto-address=eth1
  is "$(addresses)" "198.51.1.1 198.51.1.1 198.51.2.1 198.51.2.1"
  exec_all_to_all --address=eth1
}

@test "where the network drops a foreign source, a default falls to the node's address and a typed one is refused" {
  second_card br0 192.0.2.2@/24
  nft 'add table bridge cloud; add chain bridge cloud sources { type filter hook prerouting priority 0; }'
  for k in 1 2; do
    nft "add rule bridge cloud sources iifname v$k ip saddr != 192.0.2.1$k drop"
    nft "add rule bridge cloud sources iifname n${k}eth1 ip saddr != 192.0.2.2$k drop"
  done
  all_to_all "${step[@]}"
  is "$(lines_with '[address-fell-back]') $(addresses)" "1 192.0.2.11 192.0.2.11 192.0.2.12 192.0.2.12"
  refused fabric-control-failed "${step[@]}" --presto-rails=eth0,eth1
}

@test "without a route to the other node's card, the same is known with no proof" {
  second_card br1 198.51.@.1/24
  on_each_node 'ip route add unreachable 198.51.0.0/16'
  all_to_all "${step[@]}" --presto-verify=off
  is "$(lines_with '[address-fell-back]') $(addresses)" "1 192.0.2.11 192.0.2.11 192.0.2.12 192.0.2.12"
  user srun "${step[@]}" --presto-verify=off --presto-address=eth1 true
  [[ $status != 0 && $output == *"n1: the kernel has no route to the workers at 198.51.2.1 [address-unreachable]"* ]]
}

@test "cards that have the same address on every node give way to the node's own" {
  second_card br1 198.51.100.7/24
  all_to_all "${step[@]}"
  is "$(lines_with '[address-fell-back]') $(addresses)" "1 192.0.2.11 192.0.2.11 192.0.2.12 192.0.2.12"
}

@test "where one node's second card calls for other settings, which crashes UCX 1.13, they give way or are named" {
  second_card br0 192.0.2.2@/24
  on-node n2 ip addr flush dev eth1
  start-daemon n2
  all_to_all "${step[@]}" --presto-allow-mixed
  [[ $output == *"UCX_CM_USE_ALL_DEVICES=n"*"[address-fell-back]"* ]]
  refused ucx-cards-differ "${step[@]}" --presto-allow-mixed --presto-address=192.0.2.0/24
  UCX_CM_USE_ALL_DEVICES=n all_to_all "${step[@]}" --presto-allow-mixed --presto-address=192.0.2.0/24
}

@test "presto-slots fabric falls back to the hosts' own addresses as a launch does" {
  second_card br1 198.51.@.1/24
  on-node n1 ip route add unreachable 198.51.0.0/16
  in_background on-node n1 presto-slots fabric --ucx=tcp --workers=2 --megabytes=1
  run -0 on-node n2 presto-slots fabric --ucx=tcp --workers=2 --megabytes=1 192.0.2.11
  [[ $output == *"[address-fell-back]"* ]]
  wait $!
}

@test "one worker gives up a second card that leads nowhere" {
  second_card br1 198.51.@.1/24
  all_to_all -N2 --presto-workers=1 --presto-ucx=tcp --presto-timeout=10
  is "$(lines_with '[address-fell-back]') $(jq -c '[.slots[].rails]' run/step.json)" '1 [["eth0"],["eth0"]]'
}

@test "workers leave a second card with IPv6 alone, where Presto's exchange would not listen" {
  second_card br1 'fd00:1::1@/64 nodad'
  workers "${step[@]}"
  [[ $output == *"the address on eth1 is IPv6"*"[address-fell-back]"* ]]
  [[ $(seen PRESTO_INTERNAL_ADDRESS) != *:* ]]
}

@test "UCX listens only on an interface's first address, which workers take if they may, and else are told of" {
  second_card br1 198.51.100.1@/24
  on_each_node 'ip addr add 198.51.100.2@/24 dev eth1; ip addr add 203.0.113.1@/24 dev eth1'
  for node in n1 n2; do start-daemon $node; done
  all_to_all "${step[@]}" --presto-address=198.51.100.0/24
  is "$(lines_with 'presto: warning')" 0
  user srun "${step[@]}" --presto-timeout=8 --presto-address=203.0.113.0/24 true
  [[ $status != 0 && $output == *"only on the first address of eth1"*"[address-not-first]"* ]]
}
