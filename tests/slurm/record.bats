#!/usr/bin/env bats
# rig: NODES=2
# --presto-record with real workers: Debian's UCX on TCP, and conda-forge's on made-up EFAs.
# shellcheck disable=SC2016 # single quotes are for the worker's shell
# shellcheck disable=SC2030,SC2031 # a function sees the status of the test that calls it

load cluster
load efa

worker=$PREFIX/tests/ucx-worker
recorded=(srun -N2 --presto-workers=2 --presto-verify=off --presto-dir=run --presto-record)
on_efa=(env VELOX_UCX_ERROR_HANDLING=0 "${recorded[@]}" --presto-ucx=efa)

setup_file() { if has_conda_ucx; then g7e_nodes n1 n2; fi; }

# with_debian_ucx COMMAND...
with_debian_ucx() { user env -u LD_LIBRARY_PATH -u LD_PRELOAD -u UCX_MODULE_DIR "$@"; }

# exchange SCRIPT [SRUN_OPTION...]: four workers on EFA, each after a wrapper has run SCRIPT.
exchange() {
  need_conda_ucx
  user "${on_efa[@]}" "${@:2}" sh -c "$1"'
    "$0" exchange "${folder:-run}" "$@"' "$worker"
}

reported() { presto-slots report run --json | jq -c "$1"; }
shows() { [ "$(reported "$1" 2> /dev/null)" = "$2" ]; }
recorder_of() { pgrep -u tester -x presto-agent --runstates D,R,S,T --ns "$(< "$CLUSTER/$1.holder")" --nslist uts; }

@test "a clean run draws no alarm, and the report has each worker's own account" {
  exchange :
  is "$status $(lines_with presto:) $(lines_with ' INFO ') $(lines_with '+--')" "0 0 0 0"
  run -0 presto-slots report run
  [[ ${lines[0]} == "OK: 4 of 4 workers exchanged over EFA, and none fell back" ]]
  is "$(reported '.workers[3] | [.transports, .large_messages.host, .ucx_library, .program, .exit_code]')" \
    "[[\"srd\",\"tcp\"],\"rdma\",\"$EFA_UCX/lib/libucp.so.0\",\"$worker\",0]"
  is "$(reported '[.traffic[] | select(.is_rail) | .received] | add >= 8 * 1048576')" true
  is "$(stat -c %U run/record/n2.json run/counters-n2.json | xargs)" "tester tester"
}

@test "two workers that fall back for different causes are named once, and their peers are not" {
  exchange 'case $PRESTO_WORKER_ID in 0) export UCX_TLS=tcp ;; 1) export UCX_NET_DEVICES=eth0 ;; esac'
  is "$status $(lines_with '[worker-fell-back]') $(lines_with '[rail-idle]')" "0 1 0"
  [[ $output == *"warning: n1: workers 0-1 sent to other nodes over TCP, not EFA: UCX_NET_DEVICES=eth0 for worker 1"* ]]
  run -1 presto-slots report run
  is "$(reported '[.workers[].data_path]')" '["fell-back","fell-back","peer-fell-back","peer-fell-back"]'
}

@test "workers that ask for the wakeup feature are named, though no variable shows it" {
  exchange 'set -- --wakeup on'
  [[ $output == *"n[1-2]: workers 0-3 sent to other nodes over TCP"*ucxx.blocking_polling=false* ]]
}

@test "a run whose workers crashed after their exchange is not sound" {
  exchange '"$0" exchange run; kill -SEGV $$'
  run -1 presto-slots report run
  [[ ${lines[0]} == "FAILED: worker"*"ended with signal 11"* ]]
}

@test "peer error handling keeps EFA, and the report tells that large messages are copied" {
  exchange 'set -- --errors on'
  is "$status $(lines_with presto:)" "0 0"
  is "$(reported '[.verdict, .findings[0].code]')" '["on-fabric","large-messages-copied"]'
}

@test "an idle step draws no alarm, and without the option nothing runs beside it" {
  need_conda_ucx
  user "${on_efa[@]}" true
  is "$status $output" "0 "
  run -0 presto-slots report run
  user srun -N2 --presto-workers=2 --presto-verify=off --presto-ucx=efa sh -c 'sleep 1; ! pgrep -u tester -x presto-agent --runstates D,R,S,T && ! env | grep UCX_LOG'
  is "$status $output" "0 "
}

@test "UCX's warnings reach the user, and the user's own log settings win" {
  UCX_NO_SUCH_SETTING=1 with_debian_ucx "${recorded[@]}" --presto-ucx=tcp "$worker" exchange run
  is "$(lines_with UCX_NO_SUCH_SETTING) $(lines_with ' INFO ')" "4 0"
  is "$(reported '[.workers[0].transports, .verdict]')" '[["tcp"],"on-fabric"]'
  rm -r run
  with_debian_ucx "${recorded[@]}" --presto-ucx=tcp env UCX_LOG_LEVEL=info "$worker" exchange run
  is "$(lines_with 'INFO  Version') $(reported .verdict)" '4 "on-fabric"'
  rm -r run
  UCX_LOG_FILE=own-%h-%p.log UCX_LOG_LEVEL=info with_debian_ucx "${recorded[@]}" --presto-ucx=tcp "$worker" exchange run
  is "$(grep -l 'INFO  Version' own-*.log | wc -l)" 4
  is "$(reported '[.verdict, .workers[0].transports, .findings[0].code]')" '["unknown",null,"transports-unknown"]'
}

@test "the report works while the step runs, and the record outlives a killed worker and a killed recorder" {
  need_conda_ucx
  in_background as-user "${on_efa[@]}" sh -c '[ $PRESTO_WORKER_ID != 3 ] || export UCX_TLS=tcp
    "$0" exchange run; echo $$ > pid-$PRESTO_WORKER_ID; exec "$0" serve' "$worker" > log 2>&1
  srun=$!
  eventually shows '[.state, .verdict, ([.workers[] | select(.peak_memory_bytes > 1e6 and .local_memory_share)] | length)]' \
    '["running","fell-back",4]'
  eventually test -s pid-0 -a -s pid-1 -a -s pid-2 -a -s pid-3
  kill -KILL "$(recorder_of n2)" "$(< pid-3)"
  wait "$srun" || true
  cat log
  is "$(grep -c 'worker 3 sent.*worker-fell-back' log)" 1
  is "$(reported '[.state, .workers[3].signal, .workers[3].transports]')" '["ended",9,["tcp"]]'
}

# logs_unhindered COMMAND...: once that has run, each of n2's workers starts a UCX that logs 300 KB.
logs_unhindered() {
  in_background as-user env -u LD_LIBRARY_PATH -u LD_PRELOAD -u UCX_MODULE_DIR "${recorded[@]}" --presto-ucx=tcp sh -c '
    until [ -e go ]; do sleep 0.1; done
    [ $SLURMD_NODENAME = n1 ] || while [ $((runs += 1)) -le 8 ]; do UCX_LOG_LEVEL=debug ucx_info -p -u t > /dev/null || exit; done
    touch done-$PRESTO_WORKER_ID' > log 2>&1
  srun=$!
  eventually shows '[.workers[].program | strings] | length' 4
  "$@"
  touch go
  eventually test -e done-2 -a -e done-3
  kill -CONT "$srun" || true
  wait "$srun"
  eventually eval '! recorder_of n2'
}

signal_recorder() { kill "-$1" "$(recorder_of n2)"; }
stop_srun() { kill -STOP "$srun"; }

record_of_n2_is_not_whole() {
  [[ $(grep presto: log) == *"n2: the record stops short"*"[record-not-saved]"* ]]
  is "$(reported '[.findings[] | select(.code == "record-incomplete") | .nodes]')" '[["n2"]]'
}

@test "a dead recorder aborts no worker, and its record is not taken for whole" {
  logs_unhindered signal_recorder KILL
  record_of_n2_is_not_whole
}

@test "a stopped recorder holds up no worker, and does not outlive the step" {
  logs_unhindered signal_recorder STOP
  record_of_n2_is_not_whole
}

@test "a stopped srun holds up no worker's log" {
  logs_unhindered stop_srun
}

@test "a wrapper may hide the terminal or close all descriptors, and no link is left" {
  need_conda_ucx
  wrapped_ucx_is_heard tcp ucx_info
  rm -r run
  wrapped_ucx_is_heard efa "$EFA_UCX/bin/ucx_info"
}

# wrapped_ucx_is_heard FABRIC UCX_INFO
wrapped_ucx_is_heard() {
  with_debian_ucx "${recorded[@]}" --presto-ucx="$1" bash -c 'echo "${UCX_LOG_FILE%-*}" > link-$PRESTO_WORKER_ID
    case $PRESTO_WORKER_ID in
      0) exec unshare -Urm sh -c "mount -t devpts -o newinstance devpts /dev/pts && exec $0 -p -u t" ;;
      1) exec unshare -Ucm --keep-caps sh -c "mount -t devpts -o newinstance devpts /dev/pts && mount -t tmpfs shm /dev/shm && $0 -p -u t" ;;
      *) for number in $(seq 3 255); do eval "exec $number>&-"; done; exec $0 -p -u t ;;
    esac > /dev/null' "$2"
  is "$status $(reported '[.workers[].ucx_version | type]')" '0 ["string","null","string","string"]'
  [[ $(< link-0) == /dev/shm/* ]]
  run ! compgen -G "$(< link-0)*"
  run ! compgen -G "$(< link-3)*"
}

@test "a run folder that hangs at the end holds neither srun nor the warning of a fall-back" {
  need_conda_ucx
  [ -e /dev/loop-control ] || skip "there are no loop devices"
  truncate -s 16M disk.img
  mkfs.ext4 -q disk.img
  mkdir disk
  loop=$(losetup --find --show disk.img)
  for node in n1 n2; do on-node $node mount "$loop" "$PWD/disk"; done
  losetup --detach "$loop" # once it is unmounted
  on-node n1 chmod 777 "$PWD/disk"
  in_background as-user "${on_efa[@]}" --presto-dir=disk/run sh -c '[ $PRESTO_WORKER_ID != 3 ] || export UCX_TLS=tcp
    "$0" exchange disk/run; touch done-$PRESTO_WORKER_ID; until [ -e go ]; do sleep 0.1; done' "$worker" > log 2>&1
  srun=$!
  eventually test -e done-0 -a -e done-1 -a -e done-2 -a -e done-3
  on-node n1 fsfreeze --freeze "$PWD/disk"
  touch go
  eventually eval "! kill -0 $srun" || true
  cp log log-while-frozen
  on-node n1 fsfreeze --unfreeze "$PWD/disk"
  for node in n1 n2; do on-node $node umount --lazy "$PWD/disk"; done
  output=$(< log-while-frozen)
  [[ $output == *"n[1-2]: the record stops short"*"did not answer"* && $output == *"worker 3 sent"*"[worker-fell-back]"* ]]
}

@test "a task whose output is full holds up no other worker's log" {
  in_background as-user env -u LD_LIBRARY_PATH -u LD_PRELOAD -u UCX_MODULE_DIR sh -c \
    '"$@" | { until [ -e go ]; do sleep 0.1; done; cat > /dev/null; }' sh "${recorded[@]}" --presto-ucx=tcp sh -c '
    case $PRESTO_WORKER_ID in
      0) head -c 50M /dev/zero & sleep 2; UCX_NO_SUCH_SETTING=1 ucx_info -p -u t > /dev/null; touch warned; wait ;;
      1) until [ -e warned ]; do sleep 0.1; done; ucx_info -p -u t > /dev/null ;;
    esac'
  srun=$!
  eventually shows '[.workers[0].ended, (.workers[1].ucx_version | type)]' '["running","string"]'
  touch go
  wait "$srun"
}

@test "a node that cannot save does not silence another's fall-back" {
  need_conda_ucx
  in_background as-user "${on_efa[@]}" sh -c '[ $PRESTO_WORKER_ID != 3 ] || export UCX_TLS=tcp
    "$0" exchange run; until [ $SLURMD_NODENAME = n2 -o -e go ]; do sleep 0.1; done' "$worker" > log 2>&1
  srun=$!
  eventually compgen -G 'run/record/n2.*.ended'
  on-node n1 mount --bind "$PWD"/run/record/n1.json{,} # which nothing can replace
  touch go
  wait "$srun"
  on-node n1 umount "$PWD/run/record/n1.json"
  is "$(grep -c 'n1: the record stops short' log) $(grep -c 'worker 3 sent.*worker-fell-back' log)" "1 1"
}

@test "the record of an earlier step is not taken for this one's" {
  with_debian_ucx "${recorded[@]}" --presto-ucx=off true
  rm -r run/step.json run/worker-*
  refused run-folder-in-use -N2 --presto-workers=2 --presto-ucx=off --presto-dir=run
}

@test "a wrapper's children count for CPU time and memory" {
  with_debian_ucx "${recorded[@]}" --presto-ucx=off sh -c '[ $PRESTO_WORKER_ID = 1 ] || exit 0
    (ulimit -t 1; while :; do :; done); dd if=/dev/zero bs=64M count=1 2> /dev/null | sleep 4; exit 7'
  is "$(reported '.workers[1] | [.cpu_seconds >= 0.6, .peak_memory_bytes >= 64 * 1048576, .exit_code]')" '[true,true,7]'
  is "$(reported '[.workers[0].cpu_seconds < 0.5, .findings[0].code]')" '[true,"worker-ended-badly"]'
}

@test "a full disk harms no worker, keeps the last record whole, and the fall-back is still told" {
  need_conda_ucx
  # The nodes have mount namespaces of their own, so each has its own disk.
  as-user mkdir disk
  for node in n1 n2; do on-node $node mount -t tmpfs -o size=1m,uid=tester full "$PWD/disk"; done
  exchange '[ $PRESTO_WORKER_ID != 0 ] || cp disk/run/step.json .; folder=.
    until [ -s step.json -a -e disk/run/record/$SLURMD_NODENAME.json ]; do sleep 0.1; done
    for _ in 1 2 3 4 5; do head -c 2M /dev/zero >> disk/filler 2> /dev/null; sleep 0.1; done
    [ $PRESTO_WORKER_ID != 1 ] || export UCX_TLS=tcp' --presto-dir=disk/run
  is "$status $(lines_with '[record-not-saved]') $(lines_with '[worker-fell-back]')" "0 1 1"
  [[ $output == *"No space left on device [counters-not-saved]"* ]]
  run -1 on-node n1 presto-slots report "$PWD/disk/run"
  [[ $output == UNKNOWN*"4 workers on 2 nodes"*"record/n2.json is absent"* ]]
}

@test "in a container the record reaches the mounted run folder, and names the image" {
  mkdir -p image/{etc,proc,sys,dev,tmp,work,usr}
  ln -s usr/{bin,lib,lib64} image/
  echo PATH=/usr/bin > image/etc/environment
  chown -R tester: image
  printf 'required %s\n' "$PREFIX/tests/enter_root.so" "$PLUGIN" > "$CLUSTER/plugstack.conf"
  with_debian_ucx "${recorded[@]}" --presto-ucx=tcp --presto-dir=/work/run --container-image="$PWD/image" \
    --container-mounts="$PWD:/work,/usr:/usr,$PREFIX:/opt" /opt/tests/ucx-worker exchange /work/run
  is "$status $(reported '[.verdict, .workers[2].transports]')" '0 ["on-fabric",["tcp"]]'
  is "$(jq -r .image run/record/n1.json)" "$PWD/image"
}

@test "a helper that told of no connection does not speak for a server that logs elsewhere" {
  with_debian_ucx "${recorded[@]}" --presto-ucx=tcp sh -c 'ucx_info -p -u t > /dev/null
    UCX_LOG_FILE=/dev/null timeout 5 "$0" serve; true' "$worker"
  is "$(reported '[.verdict, .workers[0].transports]')" '["unknown",null]'
  rm -r run
  # The wrapper has been sampled, and its process becomes the server.
  in_background as-user env -u LD_LIBRARY_PATH -u LD_PRELOAD -u UCX_MODULE_DIR "${recorded[@]}" --presto-ucx=tcp bash -c \
    'until [ -e go ]; do sleep 0.1; done; ucx_info -p -u t > /dev/null; UCX_LOG_FILE=/dev/null exec "$0" serve' "$worker"
  eventually shows '[.workers[].program | strings] | length' 4
  touch go
  eventually shows '[.verdict, ([.workers[] | .program, .data_path] | unique)]' "[\"unknown\",[\"$worker\",\"unknown\"]]"
}

@test "the record of a step that reaches its time limit is whole, and the fall-back is told" {
  need_conda_ucx
  in_background as-user "${on_efa[@]}" --time=5 sh -c '[ $PRESTO_WORKER_ID != 3 ] || export UCX_TLS=tcp
    "$0" exchange run; touch done-$PRESTO_WORKER_ID; exec sleep 600' "$worker" > log 2>&1
  srun=$!
  eventually test -e done-0 -a -e done-1 -a -e done-2 -a -e done-3
  # slurmctld looks at time limits only twice a minute. Without TIME_LIMIT=real, the same signals come from scancel.
  if [ "${TIME_LIMIT:-}" = real ]; then scontrol update job="$(jq .job_id run/step.json)" timelimit=1; else scancel "$(jq .job_id run/step.json)"; fi
  wait "$srun" || true
  cat log
  is "$(grep -c 'worker 3 sent.*worker-fell-back' log)" 1
  is "$(reported '[.state, [.workers[].signal], [.findings[].code]]')" '["ended",[15,15,15,15],["worker-fell-back"]]'
}

@test "--presto-record needs a run folder" {
  refused option-conflict -N2 --presto-workers=2 --presto-record
}
