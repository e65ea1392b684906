#!/usr/bin/env bats
# shellcheck disable=SC2016 # single quotes are for the task's shell
# Slurm's own options and variables keep their meaning beside ours. Here Slurm does not hand out memory.

load cluster

two=(--presto-workers=2 --presto-ucx=off)

sorted() { sort <<< "$output" | xargs; }

@test "-n picks the number of nodes from a range, and from an allocation, without a word" {
  user srun -N1-3 -n4 "${two[@]}" hostname
  is "$(sorted)" "n1 n1 n2 n2"
  user salloc -Q -N1-3 -n4 "${two[@]}" srun hostname
  is "$(sorted)" "n1 n1 n2 n2"
  user salloc -Q -N3 --exclusive srun -n2 "${two[@]}" hostname
  is "$(sorted)" "n1 n1"
  user salloc -Q -N2 --exclusive srun -n6 "${two[@]}" hostname
  [[ $status != 0 && $output == *"--ntasks=6 in a job of 2 nodes"*"[task-count]"* ]]
}

@test "a task count that the step inherits does not cut its nodes down" {
  user salloc -Q -N3 --exclusive env SLURM_NTASKS=1 SLURM_NTASKS_PER_NODE=3 srun -w n2,n3 -N2 "${two[@]}" hostname
  is "$(sorted)" "n2 n2 n3 n3"
}

@test "where the site packs tasks, a node list cuts an allocation down as it does without us" {
  sed 's/^SelectTypeParameters=.*/&,CR_Pack_Nodes/' "$SLURM_CONF" > "$CLUSTER/packing.conf"
  user salloc -Q -N3 --exclusive env SLURM_CONF="$CLUSTER/packing.conf" srun -w n1,n3 "${two[@]}" hostname
  is "$(sorted)" "n1 n1 n3 n3"
  user salloc -Q -N3 --exclusive srun -w n1,n3 "${two[@]}" hostname
  is "$(sorted)" "n1 n1 n2 n2 n3 n3"
}

@test "a step that is freed of the options keeps the counts of its allocation" {
  user salloc -Q -N2 -n6 --presto-workers=3 sh -c 'srun --presto-workers=off hostname; srun -n2 --presto-workers=off hostname'
  is "$(grep -c ^n1 <<< "$output") $(grep -c ^n2 <<< "$output")" "4 4"
}

@test "a host list is read once, so it may come from a pipe" {
  user bash -c "srun ${two[*]} -F <(printf 'n2\nn3\n') hostname"
  is "$(sorted)" "n2 n2 n3 n3"
  user sh -c "echo n3 | srun ${two[*]} -w /dev/stdin hostname"
  is "$(sorted)" "n3 n3"
}

@test "a host list with a line for each task is kept, or refused if it contradicts the option" {
  printf '%s\n' n3 n1 n3 n1 > hosts
  SLURM_HOSTFILE=hosts workers "${two[@]}"
  is "$(seen SLURMD_NODENAME)" "n3 n1 n3 n1"
  refused task-count -m arbitrary -w n1,n1,n2 "${two[@]}"
}

@test "a step's own --mem or --mem-per-cpu caps its workers, and --mem=0 leaves the job's" {
  user salloc -Q -N1 --exclusive --mem=2G sh -c 'for memory in mem=1G mem-per-cpu=64 mem=0; do
    srun --$memory "$@" --presto-dir=$memory true; done' - "${two[@]}"
  is "$(jq '.slots[0].memory_bytes / 1048576' {mem=1G,mem-per-cpu=64,mem=0}/step.json | xargs)" "512 256 1024"
  local show=(sh -c 'env | grep ^SLURM_.*MEM_PER')
  user salloc -Q -N1 --exclusive --mem=2G srun --mem-per-cpu=64 --presto-workers=1 --presto-ucx=off "${show[@]}"
  is "$output" "$(as-user salloc -Q -N1 --exclusive --mem=2G srun --mem-per-cpu=64 -n1 "${show[@]}")"
}

@test "--multi-prog runs each rank's program, and its ranks may tell the number of nodes" {
  printf '%s\n' '0-1 printenv SLURMD_NODENAME' '2,3 printenv PRESTO_WORKER_ID' > ranks.conf
  echo '* hostname' > all.conf
  user srun "${two[@]}" --multi-prog ranks.conf
  is "$(sorted)" "2 3 n1 n1"
  user salloc -Q -N3 --exclusive srun "${two[@]}" --multi-prog ranks.conf
  is "$(sorted)" "2 3 n1 n1"
  user srun -n4 "${two[@]}" --multi-prog all.conf
  is "$(sorted)" "n1 n1 n2 n2"
  user srun -N3 "${two[@]}" --multi-prog ranks.conf
  [[ $status != 0 && $output == *"a --multi-prog file with 4 tasks"*"[task-count]"* ]]
}

@test "a --multi-prog file that ends with * suits any number of nodes" {
  printf '%s\n' '0-2 hostname' '* hostname' > open.conf
  user salloc -Q -N3 "${two[@]}" srun --multi-prog open.conf
  is "$(sorted)" "n1 n1 n2 n2 n3 n3"
  user srun "${two[@]}" --multi-prog open.conf
  is "$(sorted)" "n1 n1 n2 n2"
  user srun -N1 "${two[@]}" --multi-prog open.conf
  [[ $status != 0 && $output == *"numbers 3 tasks"*"[task-count]"* ]]
  echo '* hostname' > all.conf
  for nodes in -N2 "-wn[1-2]"; do
    user srun -Q "$nodes" "${two[@]}" --multi-prog all.conf
    is "$(grep -x 'n.' <<< "$output" | sort | xargs)" "n1 n1 n2 n2"
  done
}

@test "outside a job SLURM_NTASKS tells the number of nodes, and gives way to what is typed" {
  SLURM_NTASKS=4 user srun "${two[@]}" hostname
  is "$(sorted)" "n1 n1 n2 n2"
  SLURM_NTASKS=4 user srun -N1 "${two[@]}" hostname
  is "$(sorted)" "n1 n1"
}

@test "under --multi-prog the UCX that is checked is that of the ranks' program" {
  mkdir own
  cp -L "$(cc -print-file-name=libucp.so.0)" own/
  cc -x c -o worker -Wl,--disable-new-dtags,-rpath,"$PWD/own" - <<< 'int main(void) { return 0; }'
  echo '* ./worker' > ranks.conf
  user srun -N1 --presto-workers=2 --presto-ucx=tcp --multi-prog ranks.conf
  [[ $status != 0 && $output == *"$PWD/own"*"[ucx-mixed]"* ]]
  printf '%s\n' '0 true' '1 ./worker' > ranks.conf
  user srun -N1 --presto-workers=2 --presto-ucx=tcp --multi-prog ranks.conf
  [[ $status = 0 && $output == *"only the UCX of true is checked, and some workers run ./worker [programs-differ]"* ]]
}

@test "one worker's failure ends the others, unless SLURM_KILL_BAD_EXIT says otherwise" {
  user srun -N1 "${two[@]}" sh -c '[ $SLURM_PROCID = 1 ] || exit 3; exec sleep 300'
  [[ $status != 0 && $status != 124 ]]
  SLURM_KILL_BAD_EXIT=0 user srun -N1 "${two[@]}" sh -c '[ $SLURM_PROCID = 1 ] || exit 3; sleep 2; echo outlived'
  is "$status $(lines_with outlived)" "3 1"
}

@test "a mistyped --output or --input gets Slurm's error alone" {
  touch file # newer releases make a folder that is absent
  for option in --output=file/%t.out --output=file/all.out --error=file/%t.err --input=absent-%t; do
    user srun -N2 "${two[@]}" $option true
    [[ $status != 0 && $status != 124 && $output != *presto:* ]]
  done
}

@test "the run folder gets the name that --output gets" {
  local name='%x-%u-%4j.%s-%A_%a-%%'
  user sbatch -Q -J tpch --array=7 -o /dev/null "${two[@]}" --presto-dir="$name" --wrap "srun -o $name.log true"
  eventually no_jobs
  name=${name/_%a/} # outside an array, Slurm's releases differ on it
  user srun -N2 --export=NONE -J alone "${two[@]}" --presto-dir="~/${PWD##*/}/$name" -o "$name.log" /bin/true
  local logs=(*.log)
  is "$(echo */step.json)" "${logs[0]%.log}/step.json ${logs[1]%.log}/step.json"
  refused option-invalid "${two[@]}" --presto-dir=run-%N
}

@test "nodes that do not share the run folder are named, wherever it lies" {
  mkdir -m 777 local
  on-node n3 mount -t tmpfs -o mode=777,size=4m none "$PWD/local"
  workers -N3 "${two[@]}" --presto-dir=local/run
  [[ $output == "presto: warning: n3: "*"[run-folder-not-shared]"* ]]
  is "$(jq -r '.findings[].code' local/run/step.json)" run-folder-not-shared
}

@test "a requeued job runs again in its run folder, and the first try's record is kept" {
  user sbatch --parsable -N2 "${two[@]}" --presto-dir=run -o /dev/null --wrap \
    'srun sh -c "echo try\$SLURM_RESTART_COUNT > run/worker-\$SLURM_PROCID/log"
    [ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }'
  local job=$output
  is_requeued() { [ "$(squeue -h -o %T%r)" = PENDINGBeginTime ]; }
  eventually is_requeued
  sleep 2 # slurmd rejects a launch in the second in which it revoked the job's credential
  scontrol update job "$job" StartTime=now
  eventually no_jobs
  is "$(cat run/worker-?/log run/earlier/*/worker-?/log | xargs)" "try1 try1 try1 try1 try try try try"
  is "$(jq .job_id run/step.json "run/earlier/job-$job.0-try-1/step.json" | xargs)" "$job $job"
}

@test "a step that was killed during its checks does not spoil its run folder" {
  local probe=$PREFIX/libexec/spank-presto/presto-probe
  install -m755 <(printf '#!/bin/sh\nexec sleep 60\n') hung-probe
  on-node n1 mount --bind "$PWD/hung-probe" "$probe"
  in_background as-user srun -w n1 --presto-workers=2 --presto-ucx=tcp --presto-dir=run true
  eventually test -s run/worker-0/.step -a -s run/worker-1/.step
  on-node n1 umount -l "$probe"
  refused run-folder-in-use -w n2 "${two[@]}" --presto-dir=run
  scancel --user tester --signal KILL
  eventually no_jobs
  workers -w n1 "${two[@]}" --presto-dir=run
  is "$(cd run && echo step.json* worker-*)" "step.json worker-0 worker-1"
}

@test "a plugin that is listed twice acts once, by its first line, and says so" {
  cp -r "$PREFIX" second
  for other in "$PLUGIN" "$PWD/second/lib/spank-presto/spank_presto.so"; do
    printf 'required %s\n' "$PLUGIN port=12000" "$other port=13000" > "$CLUSTER/plugstack.conf"
    workers -N2 "${two[@]}"
    is "$(seen PRESTO_HTTP_PORT) $(lines_with '[plugin-listed-twice]')" "12000 12010 12000 12010 1"
    user salloc -Q -N1 "${two[@]}" srun true
    [ "$status" = 0 ]
    user srun echo untouched
    is "$output" untouched
  done
}

@test "srun, plan and exec agree under the site's defaults" {
  plugin_arguments bind=off port=12000 ucx=off
  workers -w n1 --presto-workers=2
  run on-node n1 presto-slots plan --workers 2 --json
  is "$(jq -r '[.slots[].cpus, .slots[].http_port] | join(" ")' <<< "$output")" "$(seen AFFINITY) $(seen PRESTO_HTTP_PORT)"
  run on-node n1 presto-slots exec --workers 2 --slot 1 -- printenv PRESTO_CPUS PRESTO_HTTP_PORT
  is "${lines[*]}" "$(seen AFFINITY | cut -d' ' -f2) 12010"
  plugin_arguments ucx=efa
  run -1 on-node n1 presto-slots check
  [[ $output == *"[rails-missing]"* ]]
  plugin_arguments ucx=myrinet
  run -0 on-node n1 presto-slots plan
  [[ $output == *"warning: the site's defaults are left out"*"[plugstack-invalid]"* ]]
}

@test "a site's default fabric leaves Java workers alone" {
  plugin_arguments ucx=efa verify=fabric
  workers -N2 --presto-workers=1 --presto-engine=java
  is "$(seen UCX_TLS) $output" "- - "
}
