#!/usr/bin/env bats
# Port leases as jobs see them. The workers here never listen, so only the lease keeps others off.

load cluster

part=(-w n1 -c1 --presto-workers=2 --presto-ucx=tcp)

@test "two jobs on a node never share a port, also across a kill -9 of the daemon" {
  hold_workers first "${part[@]}"
  hold_workers second "${part[@]}"
  start-daemon n1
  workers "${part[@]}"
  is "$(jq '.slots[].http_port' first/step.json second/step.json | xargs) $(seen PRESTO_HTTP_PORT)" \
    "10000 10010 10020 10030 10040 10050"
}

@test "jobs that start at the same moment get different ports" {
  for job in 1 2 3 4; do in_background as-user srun --presto-dir=run$job "${part[@]}" sleep 300; done
  for job in 1 2 3 4; do eventually test -e run$job/step.json; done
  is "$(jq '.slots[].http_port' run?/step.json | sort | xargs)" "$(echo 100{0..7}0)"
}

@test "a fixed port is free again as soon as srun has returned" {
  # Steps that overlap in one job, so that Slurm holds none back.
  # shellcheck disable=SC2016 # for the job's shell
  user salloc -Q -w n1 --exclusive sh -ec 'for step in 1 2 3; do
      srun --overlap --output="port-$step-%t" "$@" printenv PRESTO_HTTP_PORT
    done' - "${part[@]}" --presto-port=12000
  [ "$status" = 0 ]
  for step in 1 2 3; do is "$(cat "port-$step"-* | xargs)" "12000 12010"; done
}

@test "a fixed port that another job has leased is refused" {
  hold_workers first "${part[@]}" --presto-port=12000
  refused port-busy "${part[@]}" --presto-port=12010
}

@test "a block with a busy port is passed over" {
  hold_port n1 10003
  workers "${part[@]}"
  is "$(seen PRESTO_HTTP_PORT)" "10010 10020"
}

@test "a lease ends with its job" {
  hold_workers first "${part[@]}"
  is "$(daemon_status n1 '.leases[].http_ports')" "[10000,10010]"
  scancel --user tester
  eventually no_leases n1
}
