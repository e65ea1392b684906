#!/usr/bin/env bats
# presto-slots cluster: up, status and down, and what its options add to the templates.
# rig: GPUS=2 NODE_MEMORY=16384
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster
load presto_jobs

# in_allocation SALLOC_OPTION...: runs standard input as a script in sbatch/, on the login node.
in_allocation() {
  cat > session
  chown -R tester: sbatch
  cd sbatch || return
  user salloc -Q --exclusive --mem=0 "$@" bash -e ../session
}

@test "a coordinator whose query memory does not fit its heap is not started" {
  user salloc -Q -N2 --exclusive --presto-workers=1 presto-slots cluster run --kind cpu --config sbatch/config \
    --coordinator-heap 1g --coordinator-set query.max-memory-per-node=50GB
  [[ $status = 1 && $output == *"its heap of 1024 MB [template-sizes-disagree]"* ]]
}

@test "a cluster goes up twice in one allocation, each time with its own settings, also with SIGCHLD blocked" {
  echo connector.name=own > sbatch/config/coordinator-catalog/tpch.properties
  in_allocation -N2 --presto-workers=1 << 'END'
for drivers in 3 5; do
  eval "$(env --block-signal=CHLD presto-slots cluster up --kind cpu --set task.max-drivers-per-task=$drivers \
    --set catalog/tpch.properties:a.b=$drivers --coordinator-set query.max-history=$drivers --coordinator-heap 2g)"
  presto-slots cluster status --json > status$drivers
  ./run-sql "SELECT $drivers;"
  presto-slots cluster up --kind cpu --dir second &> second.log || true
  pid=$(< "$PRESTO_RUN_DIR/worker-1/pid")
  echo "$(ps -o comm= "$pid") of $(ps -o comm= "$(ps -o ppid= "$pid" | xargs)")"
  grep -E '^SigBlk' "/proc/$pid/status"
  presto-slots cluster down
done
presto-slots cluster status || echo "status $?"
END
  is "$status" 0
  [[ $output == *$'SELECT 3\t\nucx-worker of slurmstepd\nSigBlk:\t0000000000000000'*"SELECT 5"*"is down."*"status 1" ]]
  is "$(jq -r '[.state, .coordinator.uri, .coordinator.state, .workers[].state] | join(" ")' status5)" "up http://n1:8080 up up up"
  first=$(jq -r .run_dir status3) second=$(jq -r .run_dir status5)
  is "$second" "$first-2"
  grep -x task.max-drivers-per-task=3 "$first/worker-1/etc/config.properties"
  grep -x a.b=5 "$second/worker-1/etc/catalog/tpch.properties"
  grep -x query.max-history=5 "$second/coordinator/etc/config.properties"
  grep -x optimizer.generate-domain-filters=true "$second/coordinator/etc/node.properties"
  is "$(< "$second/coordinator/etc/catalog/tpch.properties")" $'connector.name=own\na.b=5'
  grep -x -e -Xmx2048m "$second/coordinator/etc/jvm.config"
  is "$(jq '(.slots[1].memory_bytes - .slots[0].memory_bytes) / 1048576 | round' "$second/step.json")" 2560
  [[ $(head -n 1 "$second/worker-1/worker.log") == *"process $(jq '.workers[1].pid' status5) on n2, with CPUs $(jq -r '.slots[1].cpus' "$second/step.json") and memory nodes "[0-9]* ]]
  grep -F '[coordinator-port-busy]' second.log
  nothing_is_left
}

@test "the run folder keeps each query for its owner, also after a kill, and the report knows who stopped the workers" {
  in_allocation -N2 --presto-workers=1 --presto-ucx=off << 'END'
presto-slots cluster run --kind cpu --dir stopped --grace 0 --coordinator-set query.min-expire-age=1s \
  --wrapper 'env --ignore-signal=TERM sh -c "\"\$@\"; sleep 60" sh' sh -c './run-sql --repeat 2 A LARGE; ! ./run-sql FAIL'
presto-slots cluster run --kind cpu --dir bereft sh -c 'kill -KILL "$(cat bereft/coordinator/pid)"; sleep 60' || true
eval "$(presto-slots cluster up --kind cpu --dir killed)"
./run-sql B
until grep -qF '"query":"B"' killed/queries.jsonl; do sleep 0.1; done
scancel --signal=KILL "$SLURM_JOB_ID"
END
  reported() { presto-slots report "$1" --json | jq -c "$2"; }
  [[ $output == *"query.min-expire-age is raised"* ]]
  is "$(reported stopped '[.sound, .workers[0].signal, .queries[].query, .queries[4].state]')" '[true,9,"A","LARGE","A","LARGE","FAIL","FAILED"]'
  is "$(stat -c %a stopped/queries.jsonl)" 600
  is "$(reported bereft .headline)" '"FAILED: the coordinator ended before the cluster was stopped"'
  is "$(reported killed '[.queries[].query]')" '["B"]'
  eventually sh -c '! pgrep -u tester -f "[k]eep-queries --dir $PWD"'
}

@test "status names a dead worker, and down on another host stops the rest" {
  in_allocation -N2 --presto-workers=1 << 'END'
presto-slots cluster up --kind cpu --dir 'my run%%'
kill -KILL "$(< 'my run%/worker-1/pid')"
until [ -e 'my run%/ended/1' ]; do sleep 0.1; done
presto-slots cluster status --dir 'my run%%' || echo "status $?"
srun --presto-workers=off --overlap -N1 -n1 --ntasks-per-node=1 presto-slots cluster down --dir 'my run%%'
squeue -h -s -o 'left: %j' | grep -E 'workers|coordinator' || true
END
  is "$status" 0
  [[ $output == *"is degraded"*"worker 0 "*" up"*"worker 1 "*" ended"*"n2: worker 1 has ended [server-ended]"*"status 1"*"is down" ]]
  nothing_is_left
}

@test "a start that fails also fails its eval, and down never takes a cluster that is down for one that runs" {
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
PRESTO_SERVER=earlier
presto-slots cluster up --kind cpu
eval "$(presto-slots cluster up --kind cpu)" || echo "failed, with <$PRESTO_SERVER>"
presto-slots cluster down
presto-slots cluster up --kind cpu
rm -r "presto-$SLURM_JOB_ID"
presto-slots cluster down
presto-slots cluster up --kind cpu --dir mine
presto-slots cluster down || echo "status $?"
cp mine/cluster.json here.json
jq '.host = "elsewhere"' here.json > mine/cluster.json
env PATH=/absent "$(command -v presto-slots)" cluster down --dir mine || jq -r .state mine/cluster.json
presto-slots cluster down --dir mine
END
  [[ $status = 0 && $output == *"failed, with <>"*"/presto-"+([0-9])" is down"*"/presto-"+([0-9])-[0-9]" is down"* ]]
  [[ $output == *"runs another [cluster-unknown]"*"status 1"*"[server-not-stopped]"*$'\nup\n'*"mine is down" ]]
  nothing_is_left
}

@test "down stops a cluster whose sruns are stopped or whose folder is gone, and tells the end of a long log" {
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
presto-slots cluster up --kind cpu --dir stopped --grace 100
truncate --size=+65M stopped/workers.log
printf '\npresto: last words\n' >> stopped/workers.log
kill -STOP $(jq '.workers.pid, .coordinator.pid, .gate.pid' stopped/cluster.json)
presto-slots cluster down --dir stopped
eval "$(presto-slots cluster up --kind cpu)"
rm -r "$PRESTO_RUN_DIR"
presto-slots cluster down --dir absent || true
presto-slots cluster down
echo "left: <$(squeue -h -s -o %j | grep -v extern)>"
END
  [[ $status = 0 && $output == *"last words"*"stopped is down"*"scancel --signal=TERM "*" is down"*"left: <>" ]]
  is "$(lines_with '[server-killed]')" 0
  nothing_is_left
}

@test "a failed start is told first, and a wrapper's long grace is not spent on it" {
  printf '#!/bin/sh\ntrap "" TERM\ntouch began\nsleep 500\n' > sbatch/deaf
  chmod 755 sbatch/deaf
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
presto-slots cluster run --kind cpu --launcher ./deaf --wrapper 'sh -c "until [ -e began ]; do sleep 0.1; done" --'
END
  [[ $status = 1 && $output == "presto: error: a worker has ended"*"[cluster-not-up]" ]]
  nothing_is_left
}

@test "a cluster is starting while its CPU set-up runs, and down calls it off" {
  in_allocation -N1 --gpus-per-node=2 --presto-workers=2 --presto-ucx=tcp << 'END'
presto-slots cluster up --dir run --cpu-setup 'touch began; sleep 300' &
until [ -e began ]; do sleep 0.1; done
presto-slots cluster status --dir run --json | jq -r .state
presto-slots cluster down --dir run
wait $! || echo "status $?"
END
  [[ $output == *starting*"status 1" && ! -e run/step.json ]]
  nothing_is_left
}

@test "what a set-up command leaves running lives as long as the client, whose children end also at a terminal" {
  printf '#!/bin/bash\nsleep 300 &\nkill "$(< "$PRESTO_RUN_DIR/worker-0/pid")"\nwait\n' > sbatch/bench
  chmod 755 sbatch/bench
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
presto-slots cluster run --kind cpu --setup 'sleep 300 & echo $! > monitor' sh -c 'grep State /proc/$(cat monitor)/status'
script -qec 'trap "" HUP; presto-slots cluster run --kind cpu ./bench' /dev/null || echo "status $?"
END
  [[ $output == *"(sleeping)"*"[server-ended]"*"status 1" ]]
  nothing_is_left
}

@test "a job that asked for its GPUs in all, or by task, gets a worker for each of them" {
  echo 'presto-slots cluster run --ucx off' > script
  for gpus in '--gpus=4 --mem-per-gpu=4g' '--ntasks=4 --gpus-per-task=1 --mem=0' '--gres=gpu:2 --mem=0'; do
    # shellcheck disable=SC2086
    user salloc -Q -N2 --exclusive $gpus env PRESTO_CONFIG=sbatch/config sh script
    [[ $status = 0 && $output == *"4 of 4 workers up"* ]]
  done
}

@test "up hands its client the cuDF exchange, and neither the next cluster nor another job inherits anything" {
  in_allocation -N1 --gpus-per-node=2 --presto-workers=2 --presto-ucx=tcp << 'END'
export PRESTO_SESSION=a=1
eval "$(presto-slots cluster up --cudf-exchange client)"
./run-sql 'SELECT 1'
sbatch -Q -W -N1 -o other.log --wrap 'presto-slots cluster down' || true
./run-sql 'SHOW TABLES'
presto-slots cluster down
eval "$(presto-slots cluster up --kind cpu)"
./run-sql 'SELECT 2'
END
  is "$status $(grep -v '^presto:\|UCX  WARN' <<< "$output")" $'0 SELECT 1\tnative_cudf_exchange_enabled=true,a=1\nSHOW TABLES\ta=1\nSELECT 2\ta=1'
  grep -F '[cluster-unknown]' other.log
}

@test "--cudf-exchange off turns it off in the workers too, without a warning" {
  run_job -N1 --gpus-per-node=2 --presto-workers=2 --presto-ucx=tcp sbatch/gpu-infiniband.sbatch --cudf-exchange off true
  is "$status $(lines_with '[template-hinders-exchange]')" "0 0"
  grep -x cudf.exchange=false "$run/worker-1/etc/config.properties"
}

@test "of two clusters that start on one port, the second is refused before the first listens" {
  printf '#!/bin/sh\ntouch began; until [ -e go ]; do sleep 0.1; done; exec "%s" "$@"\n' "$PRESTO_LAUNCHER" > sbatch/slow
  chmod 755 sbatch/slow
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
presto-slots cluster run --kind cpu --launcher ./slow &
until [ -e began ]; do sleep 0.1; done
presto-slots cluster run --kind cpu --launcher ./slow --dir second || touch go
wait $!
END
  [[ $status = 0 && $output == *"is starting on port 8080 [coordinator-port-busy]"*"1 of 1 worker up, 1 registered"* ]]
  nothing_is_left
}

@test "a template runs inside salloc with its own options, and a client's words stay as they are" {
  mkdir sbatch/sf=100
  printf '#!/bin/sh\nprintf "<%%s>" "$@"; sleep 300 & exit 7\n' > sbatch/sf=100/bench
  chmod 755 sbatch/sf=100/bench
  in_allocation -N1 --gpus-per-node=2 --presto-ucx=tcp << 'END'
sed -i s/workers=4/workers=2/ gpu-infiniband.sbatch
bash gpu-infiniband.sbatch --dir run --no-record sf=100/bench --set '[a,b]' -- '' || echo " status $?"
END
  [[ $output == *"2 of 2 workers up"*"<--set><[a,b]><--><> status 7" ]]
  nothing_is_left
}

@test "the tasks of an array get folders by their index, also under --chdir" {
  as-user mkdir elsewhere
  job=$(as-user sbatch --parsable --array=1-2 -N1 --chdir=elsewhere sbatch/cpu.sbatch sh -c 'sleep $SLURM_ARRAY_TASK_ID && presto-slots cluster status')
  eventually no_jobs
  tail elsewhere/slurm-*
  for task in 1 2; do
    grep "presto-${job}_$task is up" "elsewhere/slurm-${job}_$task.out"
    is "$(jq -r .state "elsewhere/presto-${job}_$task/cluster.json")" down
  done
  run ! grep -E 'error|warning' elsewhere/slurm-*
  nothing_is_left
}

@test "a wrapper runs on the chosen workers, keeps its grace time when others fail, and is named if it outlasts it" {
  cat > profiler << 'END'
#!/bin/bash
report=$1
shift
trap 'sleep $((PRESTO_WORKER_ID == 1 ? 1 : 300)) && echo profile > "$report"; exit 143' TERM
"$@" &
while sleep 0.1 || true; do :; done
END
  chmod 755 profiler
  run_job -N1 --presto-workers=3 sbatch/cpu.sbatch --wrapper './profiler "$PRESTO_WORKER_DIR/report"' \
    --wrapped-workers 1-2 --grace 6 true
  is "$status" 0
  is "$(echo "$run"/*/report)" "$run/worker-1/report"
  [[ $output == *": worker 2 still ran 6 s after SIGTERM, and had to be killed [server-killed]"* ]]
  nothing_is_left
}

@test "programs that outlive a wrapper script or the client are killed and named" {
  cat > profiler << 'END'
#!/bin/sh
(trap '' TERM; sleep $((PRESTO_WORKER_ID == 1 ? 300 : 0))) &
"$@"
exit
END
  chmod 755 profiler
  run_job -N1 --presto-workers=2 sbatch/cpu.sbatch --wrapper ./profiler --wrapped-workers all \
    sh -c 'trap "" TERM; sleep 300 &'
  is "$status" 0
  [[ $output == *"the client, or a program that it had started, still ran 5 s after SIGTERM"* ]]
  [[ $output == *"the command of worker 1 ended before programs"*"killed: "*"sleep [process-killed]"* ]]
  nothing_is_left
}

@test "what a set-up command prints is not among the lines of up, and its failure is told" {
  in_allocation -N1 --presto-workers=1 << 'END'
eval "$(presto-slots cluster up --kind cpu --setup './run-sql "touch evaluated"')"
presto-slots cluster down
presto-slots cluster run --kind cpu --setup 'exit 9' touch queried || echo "status $?"
END
  [[ $output == *"touch evaluated"*"is down"*"ended with status 9 [setup-failed]"*"status 9" ]]
  [[ ! -e evaluated && ! -e queried ]]
  nothing_is_left
}

@test "a signal stops the cluster and the client, and leaves the allocation" {
  in_allocation -N1 --presto-workers=1 << 'END'
presto-slots cluster run --kind cpu sh -c 'touch began; sleep 300' &
until [ -e began ]; do sleep 0.1; done
kill -HUP $!
wait $! || echo "status $?"
squeue -h -s -o 'left: %j'
END
  [[ $output == *"Hangup [cluster-interrupted]"*"status 129" ]]
  nothing_is_left
}

@test "CPU workers run from an image, where an env file beats it and a server has a temporary folder of its own" {
  make_image image.sqsh A=image B=image TMPDIR=/absent LIBCUDF_KERNEL_CACHE_PATH=/usr/data/cache
  printf '\xef\xbb\xbf# from Windows\r\nset -eux\r\nA=$((6*7))\r\nexport C="x y"\r\nUCX_NET_DEVICES=mine\r\n[ -n "${D:-}" ] && E=1' > worker.env
  export FROM_HOST=own
  printf '%s\n' 'B=$(printenv FROM_HOST)' 'OPTIONS="-Xss2m' '  -Durl=http://host/?a=1&b=2"' > coordinator.env
  printf '#!/bin/sh\necho "sees $A $B $C $UCX_NET_DEVICES $(mktemp) $LIBCUDF_KERNEL_CACHE_PATH"\nexec /opt/presto/mock-presto "$@"\n' > sbatch/config/server
  chmod 755 sbatch/config/server
  PRESTO_WORKER_IMAGE=image.sqsh PRESTO_COORDINATOR_IMAGE=$PWD/image.sqsh PRESTO_MOUNTS=$image_mounts \
    PRESTO_LAUNCHER=$PWD/sbatch/config/server PRESTO_NATIVE_SERVER=$PWD/sbatch/config/server \
    run_job sbatch/cpu.sbatch --env-file worker.env --coordinator-env-file coordinator.env
  is "$status" 0
  grep "^sees 42 image x y eth0 $PWD/$run/worker-1/tmp/.* $PWD/$run/worker-1/data/libcudf-cache$" "$run/worker-1/worker.log"
  grep "^sees image own   $PWD/$run/coordinator/tmp/" "$run/coordinator.log"
  nothing_is_left
}

@test "statistics are gathered on CPU workers first, and a coordinator that lacks the exchange's property never gets it" {
  make_image image
  printf '#!/bin/sh\necho "driver: $NVIDIA_VISIBLE_DEVICES"\nexec /opt/presto/mock-presto "$@"\n' > sbatch/config/server
  chmod 755 sbatch/config/server
  PRESTO_WORKER_IMAGE=$PWD/image PRESTO_MOUNTS=$image_mounts PRESTO_NATIVE_SERVER=$PWD/sbatch/config/server \
    MOCK_LACKS=native_cudf_exchange_enabled PRESTO_CPU_SETUP='sbatch/run-sql ANALYZE' \
    run_job -N1 --gpus-per-node=2 --presto-workers=2 --presto-ucx=tcp sbatch/gpu-infiniband.sbatch sbatch/run-sql 'SELECT 1'
  is "$status $(client_output)" $'0 ANALYZE\t\nSELECT 1\t'
  is "$(lines_with '[cudf-exchange-not-set]')" 1
  [ ! -e "$run/coordinator/etc/session-property-config.properties" ]
  is "$(jq -c '[.slots[].gpu != null]' "$run"/{cpu-setup/,}step.json | xargs)" "[false,false] [true,true]"
  grep -x cudf.enabled=false "$run/cpu-setup/worker-0/etc/config.properties"
  # A GPU build does not load without the driver's libraries.
  grep -x 'driver: all' "$run/cpu-setup/worker-0/worker.log"
  nothing_is_left
}

@test "bad input is refused before any server starts, and a refused start can be tried again in its folder" {
  printf 'A=1\nPASSWORD=open sesame\n' > sbatch/bad.env
  echo 'URL=http://host/?a=1&b=2' > sbatch/url.env
  printf '# $SLURM_PROCID\nA=$PRESTO_WORKER_IDS\nLOG=cufile-${PRESTO_WORKER_ID}.log\n' > sbatch/each.env
  in_allocation -N1 --presto-workers=1 --presto-ucx=off << 'END'
try() { presto-slots cluster "$@" 2>&1 > /dev/null | tee -a said | grep -o '\[[a-z-]*\]$' | xargs; }
try up --set node.id=x
try up --set no-value
try up --env-file bad.env
try up --env-file each.env
try up --env-file url.env
try up --worker-image absent.sqsh
try up --config absent
try run ./absent
try down --dir absent
try up --kind cpu --dir run --coordinator-set 'query.max-memory={{ .X }}GB'
try up --kind cpu --dir run --set system-memory-gb=lots
try run --kind cpu --dir run --coordinator-heap 11g
try run --kind cpu --dir run
SLURM_JOB_ID= try up
SLURM_HET_SIZE=2 try up
END
  is "$(tr -d '[]' <<< "$output" | xargs)" "option-invalid option-invalid env-file-invalid env-file-invalid env-file-invalid \
option-invalid cluster-config-missing command-failed cluster-unknown template-unfilled template-size-invalid coordinator-memory-large run-folder-in-use \
cluster-needs-job cluster-needs-job"
  grep -F 'bad.env: line 2: command not found [' said
  grep -F 'each.env: line 3 needs $PRESTO_WORKER_ID,' said
  nothing_is_left
}
