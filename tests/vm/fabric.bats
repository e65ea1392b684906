#!/usr/bin/env bats
# The node checks, the fabric proof and the counters, on real soft-RoCE through the real libibverbs and UCX.

load guests

step=(-N2 --presto-workers=2 --presto-ucx=roce)
exchange=("$PREFIX/tests/ucx-worker" exchange run)

silence_rail1() {
  break_vm2 "nft 'add table ip silence; add chain ip silence input { type filter hook input priority 0; };
    add rule ip silence input iifname rail1 udp dport 4791 drop'" "nft delete table ip silence"
}

# packets_received NODE RAIL: while the workers ran.
packets_received() { jq -e --arg rail "$2" '.rails[$rail].received_packets' "run/counters-$1.json"; }

@test "routed rails pass the proof, and every worker exchanges with every other over them" {
  launch -N2 --presto-workers=2 --presto-dir=run "${exchange[@]}"
  [ "$status" = 0 ]
  [ "$(lines_with "1 MiB intact with 3 workers")" = 4 ]
  [ "$(lines_with "auto chose roce")" = 1 ]
  [ "$(lines_with "presto: warning")" = 0 ]
  for node in vm1 vm2; do
    [ "$(packets_received $node rxe0:1)" -ge 2048 ]
    [ "$(packets_received $node rxe1:1)" -ge 2048 ]
  done
}

@test "TCP workers keep their own cards' addresses, and every one exchanges with every other" {
  launch -N2 --presto-workers=2 --presto-ucx=tcp --presto-dir=run "${exchange[@]}"
  [ "$status $(lines_with "1 MiB intact with 3 workers") $(lines_with "presto: warning")" = "0 4 0" ]
  [ "$(jq '[.slots[].address] | unique | length' run/step.json)" = 4 ]
}

@test "rails that do not reach each other are refused, and work once all workers have the same" {
  rails isolated
  refused "${step[@]}"
  [[ $output == *"each rail works, but they do not all reach each other"*"[rails-isolated]"*--presto-rails* ]]
  [ "$(lines_with "presto: error")" = 1 ]
  launch "${step[@]}" --presto-rails=rxe1:1 --presto-dir=run "${exchange[@]}"
  [ "$status" = 0 ]
  [ "$(lines_with "1 MiB intact with 3 workers")" = 4 ]
}

@test "a silent rail is named with its node, and no worker starts" {
  silence_rail1
  refused "${step[@]}"
  [[ $output == *"error: vm2: slot 1: rail rxe1:1: TCP reaches the workers' ports, but RoCE carries nothing"*"[rail-silent]"* ]]
  [[ $output == *"fix: Let UDP port 4791 through"* ]]
  [ "$(lines_with "presto: error")" = 1 ]
}

@test "a uverbs node that the user cannot open is named, where UCX would fall back to TCP" {
  break_vm2 "chmod 600 /dev/infiniband/uverbs1" "chmod 666 /dev/infiniband/uverbs1"
  refused "${step[@]}"
  [[ $output == *"error: vm2: slot 1: rail rxe1:1: "*"(Permission denied)"*"[verbs-node-unusable]"* ]]
  [ "$(lines_with "presto: error")" = 1 ]
}

@test "slurmd's memlock limit of 64 KiB is named, with where to raise it" {
  # shellcheck disable=SC2016 # for the guest's shell
  local limit='prlimit --pid "$(cat /run/slurmd.pid)" --memlock'
  break_vm2 "$limit=65536" "$limit=unlimited"
  refused "${step[@]}"
  [[ $output == *"error: vm2: the memlock limit is 64 KiB"*"[memlock-low]"*"LimitMEMLOCK=infinity"* ]]
  [ "$(lines_with "presto: error")" = 1 ]
}

@test "one node says that the wire was not tested, and the submit host's low memlock limit is lifted" {
  user vm1 prlimit --memlock=65536 srun --presto-timeout=120 -N1 --presto-workers=1 --presto-ucx=roce \
    bash -c 'ulimit -Sl'
  [ "$status" = 0 ]
  [ "$(lines_with "the wire was not tested")" = 1 ]
  [ "${lines[-1]}" = unlimited ]
}

@test "workers that fall back to TCP draw one warning after the run" {
  launch "${step[@]}" --presto-address=rail0 --presto-dir=run env UCX_TLS=tcp "${exchange[@]}"
  [ "$status" = 0 ]
  [ "$(lines_with "1 MiB intact")" = 4 ]
  [ "$(lines_with "next to nothing over rxe0:1, rxe1:1 [rail-idle]")" = 1 ]
  [ "$(packets_received vm1 rxe0:1)" -lt 100 ]
  [ "$(packets_received vm2 rxe1:1)" -lt 100 ]
}

@test "workers whose UCX_TLS has no tcp connect through rdmacm, if all are on one rail" {
  user vm1 env UCX_TLS=rc,self srun --presto-timeout=120 "${step[@]}" --presto-rails=rxe0:1 --presto-dir=run \
    "${exchange[@]}"
  [ "$status" = 0 ]
  [ "$(lines_with "[ucx-tls-no-tcp]")" = 1 ]
  [ "$(lines_with "1 MiB intact")" = 4 ]
}

@test "presto-slots fabric refuses two ends on one host, and check --devices passes it" {
  on-guest --user vm1 presto-slots fabric --workers=1 --rails=rxe0:1 > waiting.txt 2>&1 3>&- &
  user vm1 presto-slots fabric --workers=1 --rails=rxe0:1 127.0.0.1
  wait $! || [ $? = 1 ]
  [ "$status" = 1 ]
  [[ $output == *"error: both ends are on this host"* ]]
  grep -F '[fabric-same-host]' waiting.txt
  user vm1 presto-slots check --devices --ucx=roce
  [ "$output" = "ok: the devices for RoCE: rxe0:1, rxe1:1" ]
}

@test "presto-slots fabric proves and measures both rails between two hosts" {
  on-guest --user vm2 presto-slots fabric --megabytes 3 > waiting.txt 3>&- &
  user vm1 presto-slots fabric --megabytes 3 --json vm2
  wait $!
  [ "$status" = 0 ]
  [ "$(jq -c '[.fabric, (.rails[] | select(.received_gbps > 0 and .counters.received_packets >= 3072).rail)]' \
    <<< "$output")" = '["roce","rxe0:1","rxe1:1"]' ]
  grep -E '^rxe1:1 +[0-9.]+ Gb/s +[0-9]+ packets' waiting.txt
  grep -x 'ok: RoCE carried the payload both ways on 2 rails' waiting.txt
}
