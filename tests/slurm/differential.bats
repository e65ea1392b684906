#!/usr/bin/env bats
# shellcheck disable=SC2016 # single quotes are for the task's shell
# For a seeded choice of Slurm's options, --presto-workers=N must start the tasks that --ntasks-per-node=N starts.
# Where Slurm itself fails or starts another number on some node, we may refuse, or start N on each.
#
# DIFFERENTIAL_SEED and DIFFERENTIAL_ROUNDS choose other and more draws.

load cluster

# Otherwise a job that wants more nodes than there are stays pending.
setup_file() {
  echo EnforcePartLimits=ALL >> "$SLURM_CONF"
  scontrol reconfigure
}

# draw WORD...: sets $drawn to one of them. Bash's own RANDOM differs between releases.
draw() {
  state=$(((state * 1103515245 + 12345) % 2147483648))
  local words=("$@")
  drawn=${words[state / 65536 % $#]}
}

# add CHOICE...: appends one of them, which may be several words or none, to $options.
add() {
  draw "$@"
  # shellcheck disable=SC2206
  options+=($drawn)
}

draw_options() {
  draw 1 2 2 3
  workers=$drawn options=()
  add '' '' '' -N1 -N2 -N2 -N3 -N1-3 -N2-3 -N1-2
  add '' '' '' '' '' "-n$workers" "-n$((2 * workers))" "-n$((2 * workers))" "-n$((3 * workers))" -n5
  add '' '' '' '' '' '-w n2' '-w n1,n3' '-w n[1-3]' '-x n1' '-x n[1-2]' '-F two-hosts' '-w ./two-hosts'
  add '' '' '' '-m block' '-m cyclic' '-m plane=2' '-m block,nopack' '-m block,pack'
  add '' '' '' '' -c1 -c2 --overcommit --exclusive --mem=100 --mem-per-cpu=50 --hint=nomultithread --mincpus=4 \
    --ntasks-per-core=1 --use-min-nodes --contiguous
}

all_idle() { [ "$(sinfo -h -t idle -o %D)" = 3 ] && no_jobs; }

# Each launch_* takes options, and starts tasks that append their node's name to ./tasks.
launch_srun() { srun "$@" ./task; }
launch_step() { srun --overlap "$@" ./task; }
launch_sbatch() { sbatch -Q -o batch.out "$@" --wrap 'srun ./task'; }
launch_salloc() { salloc -Q "$@" srun ./task; }

# layout WAY OPTION...: prints the nodes and their task counts, such as "2 n1 2 n2". Slurm's words go to ./log.
layout() {
  as-user rm -f tasks batch.out
  [ "$1" = step ] || eventually all_idle
  echo "== $*" >> log
  timeout -k 5 "${patience:-40}" as-user env "${job[@]}" bash -c "$(declare -f "launch_$1"); launch_$1 \"\$@\"" - "${@:2}" >> log 2>&1 ||
    [ $? != 124 ] || echo hung
  [ "$1" != sbatch ] || eventually no_jobs
  cat batch.out >> log 2> /dev/null || true
  sort tasks 2> /dev/null | uniq -c | xargs
}

# is_sound LAYOUT: each of its nodes has $workers tasks, and there are as many in all as -n asked for.
is_sound() {
  [[ "$1 " =~ ^($workers\ n[1-3]\ )+$ ]] || return 1
  [[ " ${options[*]}" =~ \ -n([0-9]+) ]] || return 0
  [ $(($(wc -w <<< "$1") * workers / 2)) = "${BASH_REMATCH[1]}" ]
}

# Without us, a step with a range of nodes and no -n can get a node that has no task. slurmctld 22.05 then divides
# by zero, so such a draw is run only with our option.
may_crash_slurm() { [[ $1 = step && " ${options[*]}" =~ \ -N[0-9]- && " ${options[*]}" != *" -n"* ]]; }

# plain_layout WAY: Slurm 24.11 itself waits for ever for some of these steps.
plain_layout() { patience=6 layout "$1" "${options[@]}" --ntasks-per-node="$workers"; }

# is_among_plain WAY LAYOUT: where a step has a choice of nodes, Slurm 24.11 takes them in turn.
is_among_plain() {
  for _ in 1 2 3; do [ "$(plain_layout "$1")" != "$2" ] || return 0; done
  return 1
}

# compare WAY ROUNDS
compare() {
  local round rounds=${DIFFERENTIAL_ROUNDS:-$2} plain ours equal=0 wrong=0
  state=$((${DIFFERENTIAL_SEED:-1} * 1000 + BATS_TEST_NUMBER))
  printf 'n2\nn3\n' > two-hosts
  printf '#!/bin/sh\necho "$SLURMD_NODENAME" >> tasks\n' > task
  chmod 755 task
  for ((round = 0; round < rounds; round++)); do
    draw_options
    [[ $1 != step || ${options[*]} != *--exclusive* ]] || continue # it contradicts --overlap
    : > log
    plain=
    may_crash_slurm "$1" || plain=$(plain_layout "$1")
    ours=$(layout "$1" "${options[@]}" --presto-workers="$workers" --presto-ucx=off)
    scontrol ping > /dev/null || { cat log && return 1; }
    if is_sound "$plain"; then
      if [ "$ours" = "$plain" ] || is_among_plain "$1" "$ours"; then equal=$((equal + 1)) && continue; fi
    elif is_sound "$ours" || { [ -z "$ours" ] && sed -n '/presto-workers/,$p' log | grep -q error; }; then
      continue
    fi
    printf '%s gave "%s", and with our option "%s"\n%s\n\n' "$1 ${options[*]}" "$plain" "$ours" "$(< log)"
    wrong=$((wrong + 1))
  done
  echo "# $1: $equal of $rounds draws are sound without us and equal with us" >&3
  is "$wrong wrong" "0 wrong"
  ((equal >= rounds / 4))
}

# enter_job SALLOC_OPTION...: sets $job to the variables of a new allocation.
enter_job() {
  in_background as-user salloc -Q "$@" sh -c 'env | grep ^SLURM_ > job.new && mv job.new job.env && exec sleep 900'
  eventually test -e job.env
  mapfile -t job < job.env
}

@test "srun that makes its allocation" {
  compare srun 16
}

@test "srun in an allocation" {
  enter_job -N3 --exclusive
  compare step 20
}

@test "salloc, whose step inherits the options" {
  compare salloc 6
}

@test "sbatch, whose step inherits the options" {
  compare sbatch 4
}
