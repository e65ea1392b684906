#!/usr/bin/env bats
# rig: NODES=4
# The fabric proof over TCP, with real UCX and real firewalls.

load cluster
load networks

step=(-N4 --presto-workers=2 --presto-ucx=tcp --presto-timeout=12)

teardown() {
  reset_networks
  cluster_teardown
}

# errors_are PLACE: the step was refused with one error, which begins with that place.
errors_are() { is "$(sed -n 's/^presto: error: \([^:]*\):.*/\1/p' <<< "$output" | xargs)" "$1"; }

@test "by default every slot reaches every slot of the next node, and the workers can listen at once" {
  all_to_all "${step[@]}"
  is "$(lines_with presto:)" 0
  is "$(jq -c '[.version, (.legs | length, (map(.ok) | unique), (map(.transports) | unique))]' run/proof.json)" \
    '[1,16,[true],[["tcp"]]]'
  is "$(jq -r '[.legs[] | "\(.from.node)>\(.to.node)"] | unique | join(" ")' run/proof.json)" "n1>n2 n2>n3 n3>n4 n4>n1"
}

@test "a firewall on one node's worker ports is named as that" {
  firewall n3 'tcp dport 10000-19999 reject with tcp reset'
  refused fabric-control-failed "${step[@]}" --presto-dir=run
  errors_are n3
  [[ $output == *"a firewall blocks the workers' ports"* ]]
  is "$(jq -c '[.legs[] | select(.ok | not).to.node] | unique' run/proof.json)" '["n3"]'
}

@test "a firewall that lets HTTP through and not UCX's port is found" {
  for node in n1 n2; do firewall $node 'tcp dport 10003 drop'; done
  refused fabric-control-failed "${step[@]}" -N2 -w n1,n2
  [[ $output == *"port 10003"* ]]
}

@test "a firewall that lets only the workers' ports through is no hung probe" {
  firewall n2 'ip saddr != 192.0.2.1 tcp flags syn / syn,ack tcp dport > 32767 drop'
  refused rail-silent "${step[@]}" -N2 -w n1,n2
  [[ $output == *"ephemeral TCP ports"* ]]
}

@test "a firewall on one node's ephemeral ports is named, also where its neighbours' higher addresses hide it" {
  # shellcheck disable=SC2016 # for the nodes' shells
  second_card br1 '198.51.100.$(echo 11 14 12 13 | cut -d " " -f @)/24'
  firewall n3 'iifname eth1 tcp flags syn / syn,ack tcp dport > 32767 drop'
  refused rail-silent "${step[@]}" --presto-address=eth1 --presto-timeout=8
  errors_are n3
  refused rail-silent "${step[@]}" --presto-rails=eth0,eth1 --presto-timeout=8
  errors_are n3
  UCX_TCP_PORT_RANGE=20000-20100 all_to_all "${step[@]}" --presto-address=eth1
}

@test "a node whose firewall lets nothing in is blamed alone, though some of its own connections work" {
  firewall n2 'ip saddr != { 192.0.2.1, 192.0.2.12, 127.0.0.1 } tcp flags syn / syn,ack drop'
  refused fabric-control-failed "${step[@]}" -N3 -w "n[1-3]" --presto-timeout=8
  errors_are n2
}

@test "one dead card of one node is blamed alone" {
  second_card br1 198.51.100.1@/24
  firewall n3 'iifname eth1 drop'
  refused fabric-control-failed "${step[@]}" --presto-rails=eth0,eth1 --presto-timeout=8
  errors_are n3
  [[ $output == *"rail eth1: "* ]]
}

@test "a node that reaches no other is blamed alone, and not its neighbours" {
  firewall n3 'ip saddr != { 192.0.2.1, 192.0.2.13, 127.0.0.1 } drop'
  refused fabric-control-failed "${step[@]}"
  errors_are n3
}

@test "a broken way between two sound nodes is told as that" {
  firewall n3 'ip saddr 192.0.2.12 tcp flags syn / syn,ack reject with tcp reset'
  refused fabric-control-failed "${step[@]}"
  errors_are 'n[2-3]'
  [[ $output == *"from n2 to n3"* ]]
}

@test "a node whose large packets are lost is told to compare the MTU" {
  firewall n2 'ip saddr != 192.0.2.1 ip length > 1400 drop'
  refused fabric-transfer-stalled "${step[@]}"
  errors_are n2
  [[ $output == *MTU* ]]
}

@test "a probe that crashes draws no errors about its neighbours" {
  firewall n3 'ip saddr 192.0.2.12 tcp dport 10003 drop'
  in_background as-user srun "${step[@]}" true > log 2>&1
  local srun=$!
  probe_of_n2() { on-node n2 ss -Htnp state syn-sent 'dport = :10003' | grep -oPm1 'pid=\K\d+' > probe; }
  eventually probe_of_n2
  kill -SEGV "$(< probe)"
  wait "$srun" && false
  output=$(< log)
  errors_are n2
  is "$(lines_with '[probe-crashed]')" 1
}

@test "without UCX, the HTTP ports must be reachable" {
  workers "${step[@]}" --presto-ucx=off
  firewall n4 'tcp dport 10010 reject with tcp reset'
  refused fabric-control-failed "${step[@]}" --presto-ucx=off
  errors_are n4
  workers "${step[@]}" --presto-ucx=off --presto-verify=node
}

@test "a mesh measures every ordered pair, says how long it takes, and names a slow node alone" {
  on-node n3 tc qdisc add dev eth0 root tbf rate 20mbit burst 64kb latency 100ms
  workers -N4 --presto-workers=1 --presto-ucx=tcp --presto-verify=mesh --presto-dir=run
  [[ $output == *"all 12 ordered pairs of nodes: 3 rounds, about "*"[mesh-planned]"* ]]
  grep -E '^presto: warning: n3: .*\[link-slow\]' <<< "$output"
  is "$(lines_with 'measuring [')" 0
  is "$(jq '[.legs[] | select(.gbps > 0) | [.from.node, .to.node]] | unique | length' run/proof.json)" 12
}

@test "a probe that pauses during a mesh gets neither the MTU nor another node blamed" {
  in_background as-user srun -N3 --presto-workers=2 --presto-ucx=tcp --presto-verify=mesh true > log 2>&1
  srun=$!
  until grep -q mesh-planned log; do
    kill -0 "$srun"
    sleep 0.01
  done
  pkill -STOP -u tester -x presto-probe --ns "$(< "$CLUSTER/n2.holder")" --nslist uts || skip "the mesh was over too soon"
  sleep 8
  pkill -CONT -u tester -x presto-probe --ns "$(< "$CLUSTER/n2.holder")" --nslist uts || true
  wait "$srun" || [[ $(grep 'presto: error' log) == "presto: error: n2: the probe stood still"*"[probe-hung]" ]]
}

@test "a mesh shows its progress on a terminal" {
  user script -qec "srun -N4 --presto-workers=1 --presto-ucx=tcp --presto-verify=mesh true" /dev/null
  [ "$status" = 0 ]
  [[ $output == *$'\r'*"presto: measuring [#"* ]]
}

@test "a proof.json of the user's refuses the step, and stays" {
  as-user mkdir -p run/proof.json/taken
  refused run-folder-in-use "${step[@]}" --presto-dir=run
  [ -d run/proof.json/taken ]
}

@test "a probe that answers without trying its legs proves nothing" {
  cat "$BATS_TEST_DIRNAME/../doubles/scripted-probe" - > idle-probe <<< 'while read -r _; do echo {\"version\":1} >&0; done'
  chmod 755 idle-probe
  on-node n2 mount --bind "$PWD/idle-probe" "$PREFIX/libexec/spank-presto/presto-probe"
  refused probe-garbled -N2 --presto-workers=2 --presto-ucx=tcp
  on-node n2 umount "$PREFIX/libexec/spank-presto/presto-probe"
  is "$(lines_with 'presto: error')" 1
}
