#!/usr/bin/env bats
# presto-slots cluster down against a Slurm whose step will not end.

@test "a step that survives SIGKILL is an error, and the cluster is not called down" {
  cd "$BATS_TEST_TMPDIR"
  mkdir -p bin run/coordinator
  echo 4 > run/coordinator/step-id
  echo '{"version": 1, "state": "up", "job": "7_2", "host": "elsewhere", "coordinator": {"pid": 1}}' > run/cluster.json
  # Ctrl-C cuts each wait short.
  # shellcheck disable=SC2016
  printf '#!/bin/sh\necho "StepId=7_2.4 State=RUNNING"; kill -INT $PPID\n' > bin/scontrol
  printf '#!/bin/sh\necho "$*" >> sent\n' > bin/scancel
  chmod +x bin/*
  PATH=$PWD/bin:$PATH run "$PRESTO_STAGE/bin/presto-slots" cluster down --dir run --grace 100
  [[ $status = 1 && $output == *"[server-not-stopped]"*"the coordinator still ran at Ctrl-C"* ]]
  [ "$(xargs < sent)" = "--quiet --signal=TERM 7_2.4 --quiet --signal=KILL 7_2.4" ]
  [ "$(jq -r .state run/cluster.json)" = stopping ]
}
