#!/usr/bin/env bats
# --presto-record on real soft-RoCE, through the real libibverbs and UCX.
# shellcheck disable=SC2016 # single quotes are for the worker's shell

load guests

@test "of two workers on one rail, the one that falls back to TCP is named, and the others are not" {
  launch -N2 --presto-workers=2 --presto-ucx=roce --presto-rails=rxe0:1 --presto-verify=off --presto-dir=run \
    --presto-record sh -c '[ $PRESTO_WORKER_ID != 1 ] || export UCX_TLS=tcp; exec "$0" exchange run' \
    "$PREFIX/tests/ucx-worker"
  [ "$status $(lines_with '[worker-fell-back]') $(lines_with '[rail-idle]')" = "0 1 0" ]
  [[ $output == *"vm1: worker 1 sent to other nodes over TCP, not RoCE: UCX_TLS=tcp"* ]]
  user vm1 presto-slots report run --json
  [ "$status" = 1 ]
  [ "$(jq -c '[.workers[].data_path]' <<< "$output")" = '["fabric","fell-back","fabric","fabric"]' ]
  jq -e '.workers[3] | (.transports | index("rc_verbs")) and (.devices | index("rxe0:1"))' <<< "$output"
  jq -e '[.traffic[] | select(.is_rail) | .unit == "packets" and .received >= 1024] == [true, true]' <<< "$output"
}

# Memory is judged from 32 MiB, and measured again once it has grown by a tenth. dd takes enough for both.
@test "a worker whose memory lies on another slot's NUMA node is named" {
  launch -N1 --presto-workers=2 --presto-ucx=off --presto-dir=run --presto-record sh -c '
    numactl --membind=0 dd if=/dev/zero bs=80M count=1 2> /dev/null |
      until presto-slots report run | grep -q worker-memory-far || [ $((tries += 1)) = 20 ]; do sleep 2; done'
  jq -c .workers run/record/*.json # bats shows this if the test fails
  user vm1 presto-slots report run --json
  [[ $(jq -r '.findings[] | select(.code == "worker-memory-far").message' <<< "$output") == "worker 1 had"* ]]
}
