#!/usr/bin/env bats
# rig: NODES=4
# The fabric proof over made-up EFAs and InfiniBand ports, with the real probe and real UCX 1.22.

load cluster
load efa
load networks

step=(-N4 --presto-workers=2 --presto-ucx=efa --presto-timeout=20)

setup_file() {
  need_conda_ucx
  for node in n1 n2 n3 n4; do efa_node $node --type "" 2; done
}

teardown() {
  reset_wire
  cluster_teardown
}

# the_error_is PATTERN: the only one.
the_error_is() {
  is "$(lines_with 'presto: error')" 1
  grep -E "^presto: error: $1" <<< "$output"
}

@test "every slot reaches every slot over srd, and each rail's counters account for its payload" {
  workers "${step[@]}" --presto-dir=run
  is "$(jq -c '.legs | [length, (map(.ok) | unique), (map(.transports) | unique)]' run/proof.json)" '[16,[true],[["srd"]]]'
  is "$(jq '[.rails[] | select(.payload_bytes > 0 and .counters.received_bytes >= .payload_bytes)] | length' run/proof.json)" 8
}

@test "the rounds of a mesh share their buffers" {
  log_calls n1
  for nodes in 2 4; do
    : > "$WIRE/calls.n1"
    workers "${step[@]}" -w n1 -N$nodes --presto-verify=mesh
    counts+=("$(grep -c '^mr 1048576' "$WIRE/calls.n1")")
  done
  ((counts[0] > 0 && counts[1] == counts[0]))
}

@test "one silent node of four is blamed alone" {
  wire_switch drop.n3 0
  user srun "${step[@]}" true
  the_error_is 'n3: .*\[(rail-silent|efa-security-group)\]'
}

@test "one dead rail of one node is named" {
  wire_switch drop.n2.1 0
  refused rail-silent "${step[@]}"
  the_error_is "n2: .*rail $(on-node n2 ls /sys/class/infiniband | tail -1)"
}

@test "between two nodes, a dead one of a slot's rails is not taken for a wrong MTU" {
  wire_switch drop.n2.1 0
  refused rail-silent "${step[@]}" -N2 -w n1,n2 --presto-workers=1 --presto-timeout=8
  the_error_is ".*rail $(on-node n2 ls /sys/class/infiniband | tail -1)"
}

@test "a fabric that carries nothing is put down to the security group" {
  wire_switch drop 0
  refused efa-security-group "${step[@]}" -N2
}

@test "nodes in another availability zone are named" {
  wire_switch zone.n4 1
  refused efa-zones-differ "${step[@]}"
  the_error_is 'n4: '
}

@test "a node that loses large packets is told to compare the MTU" {
  wire_switch mtu.n2 1500
  refused fabric-transfer-stalled "${step[@]}"
  the_error_is 'n2: .*MTU'
}

@test "isolated rails are refused, and pass where every slot holds both" {
  wire_switch planes 1
  refused rails-isolated "${step[@]}" -N2
  all_to_all "${step[@]}" -N2 --presto-rails="$(on-node n1 ls /sys/class/infiniband | paste -sd+)"
}

@test "EFA nodes in different subnets pass if the proof does, and unproven only with --presto-allow-mixed" {
  for k in 1 2; do
    on-node n$k sh -ec "ip addr flush dev eth0; ip addr add 192.0.2.1$k/31 dev eth0
      ip route add 192.0.2.0/24 dev eth0; ip route replace default via 192.0.2.1"
    start-daemon n$k
  done
  workers "${step[@]}" -N2 -w n1,n2
  refused efa-subnets-differ "${step[@]}" -N2 -w n1,n2 --presto-verify=node
  workers "${step[@]}" -N2 -w n1,n2 --presto-verify=node --presto-allow-mixed
}

@test "workers on InfiniBand rails with a subnet each keep their addresses, and their data stays on the rails" {
  infiniband_nodes n3 n4
  UCX_TLS=ib,tcp all_to_all -N2 -w n3,n4 --presto-workers=2 --presto-ucx=ib
  is "$(addresses)" "198.51.100.13 203.0.113.13 198.51.100.14 203.0.113.14"
  for rail in n{3,4}.mlx5_{0,1}; do (($(received_mib "$rail") >= 2)); done
}
