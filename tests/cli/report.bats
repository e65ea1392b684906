#!/usr/bin/env bats
# presto-slots report on released, made-up and broken run folders.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  PATH=$PRESTO_STAGE/bin:$PRESTO_STAGE/tests:$PATH
}

released_run() {
  mkdir "$1"
  cp "$BATS_TEST_DIRNAME/../fixtures/step-version-1.json" "$1/step.json"
  echo '{"version": 1, "node": "gpu1", "fabric": "efa", "rails": {"rdmap145s0:1":
    {"received_bytes": 5000000, "sent_bytes": 3145728, "received_packets": 9, "sent_packets": null}}}' \
    > "$1/counters-gpu1.json"
}

@test "a released run folder opens, and what it does not hold is unknown" {
  released_run old
  run -1 presto-slots report old
  [[ ${lines[0]} == "UNKNOWN: the step was not recorded" && $output == *"3.0 MiB over rails"*  ]]
  [[ $output == *"[wire-untested]"* ]]
  run -1 presto-slots report old --json
  [ "$(jq -c '[.workers[] | [.worker, .transports // .ucx_warnings // .ucx_variables]]' <<< "$output")" = '[[0,null],[1,null]]' ]
  run -1 presto-slots report old --html
  [[ $output == *0000:11:00.0* ]]
}

@test "a cluster's run folder of version 1 opens whole: its record, its proof and cluster.json" {
  cp -r "$BATS_TEST_DIRNAME/../fixtures/cluster-run-version-1" old
  run -0 presto-slots report old --json
  [ "$(jq -c '[.verdict, .findings, .proof.legs, .proof.failed]' <<< "$output")" = '["no-exchange",[],2,0]' ]
  [ "$(jq -c '.workers[0] | [.node, .ucx_version, .exit_code, .peak_memory_bytes]' <<< "$output")" = '["n1","1.13.1",0,8716288]' ]
  [ "$(jq -c '.traffic[0] | [.device, .received, .sent]' <<< "$output")" = '["eth0",25975,20698]' ]
  run -1 presto-slots cluster status --dir old --json
  [ "$(jq -c '[.state, .job, .server, [.workers[].node]]' <<< "$output")" = '["down","1","http://n1:8080",["n1","n2"]]' ]
}

@test "a fall-back exits 1 in every format, and in a comparison with a released run" {
  made-up-run run 2
  released_run old
  run -1 presto-slots report run
  [[ ${lines[0]} == "FELL BACK: 1 of 16 workers sent over TCP, not EFA" ]]
  run -1 presto-slots report run --html
  run -1 presto-slots report run --json
  [ "$(jq -c '[.findings[0].code, .workers[8, 9].transports]' <<< "$output")" = '["worker-fell-back",["srd","tcp"],["tcp"]]' ]
  run -1 presto-slots report old run
  [[ $output == *"placement  workers: 2 -> 16"*"Not compared"*transports* ]]
}

@test "any number of runs are compared, and PRESTO_RUN_DIR names one" {
  mkdir sweep
  for run in 1:1 2:0.5 3:1.01; do made-up-run "sweep/run-${run%:*}" 2 66 "${run#*:}"; done
  run -1 presto-slots report sweep/*
  [[ ${lines[0]} == "FASTEST: run-2 took "*", and run-1 took "*"beyond the spread" ]]
  [[ $output == *"run-3: FELL BACK"*"[worker-slowest]"*"TPCH_Q22 "*" -50%, faster "*" +1%"$'\n'"Sum of 22"* ]]
  run -1 presto-slots report sweep/* --json
  [ "$(jq -c '[.queries[0].runs[].change]' <<< "$output")" = '[null,"faster","within spread"]' ]
  run -1 presto-slots report sweep/* --csv
  [ "$(grep -c '^sweep/run-[123],' <<< "$output")" = 198 ]
  PRESTO_RUN_DIR=sweep/run-2 run -1 presto-slots report --json
  [ "$(jq -c '[.folder, (.queries | length), .repeats[0].finished]' <<< "$output")" = '["sweep/run-2",66,3]' ]
}

@test "a missing folder, an empty one and a file that is none are named" {
  run -2 presto-slots report absent
  [[ $output == *"absent: No such file or directory [run-file-unreadable]"* ]]
  mkdir empty
  run -2 presto-slots report empty
  [[ $output == *"empty/step.json is absent"* ]]
  released_run odd
  mkfifo odd/proof.json
  run -2 --separate-stderr timeout 60 presto-slots report odd
  # shellcheck disable=SC2154 # bats sets it
  [[ $stderr == *"odd/proof.json: it is not a regular file"* && $output == *"2 workers on 1 node"* ]]
}

@test "bad usage is refused with the right form" {
  run -2 env -u PRESTO_RUN_DIR presto-slots report
  run -2 presto-slots report a --json --html
  run -2 presto-slots report a --html page.html
  [[ $output == *"--html > page.html"* ]]
}
