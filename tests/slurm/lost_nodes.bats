#!/usr/bin/env bats
# Nodes, tasks and daemons that die or hang, suspension, and users who give up, while the checks run. Each kind
# meets real Slurm once here. tests/unit/simulation tries them at every point of a launch.

load cluster

step=(-N3 -w "n[1-3]" --presto-workers=2 --presto-ucx=tcp)

teardown() {
  local node
  [ -z "${stopped:-}" ] || kill -CONT "${stopped[@]}" 2> /dev/null || true
  [ -z "${slurmd_away:-}" ] || on-node "$slurmd_away" slurmd 3>&- 4>&-
  for node in n1 n2 n3; do on-node $node umount -lq "$CLUSTER/plugstack.conf" "$probe" || true; done
  cluster_teardown
}

probe=$PREFIX/libexec/spank-presto/presto-probe

# cover nK FILE: on that node, standard input stands in the place of FILE.
cover() {
  cat > "cover-$1"
  chmod 755 "cover-$1"
  on-node "$1" mount --bind "$PWD/cover-$1" "$2"
}

# stall_checks nK SRUN_OPTION...: starts a step and returns while that node's probes wait for release_checks.
stall_checks() {
  install -m755 "$probe" real-probe
  cover "$1" "$probe" << END
#!/bin/sh
echo \$PPID > $PWD/leader.pid
until [ -e $PWD/released ]; do sleep 0.05; done
exec $PWD/real-probe "\$@"
END
  in_background as-user env --default-signal=INT srun "${@:2}" touch worker-ran > srun.out 2>&1
  srun_pid=$!
  eventually test -s leader.pid
}

release_checks() { touch released; }

await_srun() {
  eventually is_gone "$srun_pid"
  status=0
  wait "$srun_pid" || status=$?
  output=$(< srun.out)
  echo "$output"
}

is_gone() { ! ps -o stat= -p "$1" | grep -qv Z; }
has_leaders() { [ "$(pgrep -cfu tester --runstates D,R,S,T 'presto-agent lead')" = "$1" ]; }
no_user_processes() { ! pgrep -u tester --runstates D,R,S,T; }

nothing_is_left() {
  local node
  [ "$status" != 0 ]
  [ ! -e worker-ran ]
  eventually no_user_processes
  for node in n1 n2 n3; do eventually no_leases $node; done
}

parent_of() { ps -o ppid= -p "$1" | xargs; }

# Above the stalled probes are the node's leader, its first task, and slurmstepd.
stalled_task() { parent_of "$(< leader.pid)"; }
stalled_stepd() { parent_of "$(stalled_task)"; }

stop() {
  stopped=("$@")
  kill -STOP "$@"
}

# only_error PATTERN: of all that we printed.
only_error() {
  is "$(lines_with 'presto: error')" 1
  # shellcheck disable=SC2053 # a pattern
  [[ $(grep 'presto: error' <<< "$output") == "presto: error: "$1 ]]
}

@test "a node without the plugin is named, and the step is ended" {
  cover n2 "$CLUSTER/plugstack.conf" < /dev/null
  user srun "${step[@]}" --presto-timeout=2 sh -c 'env | grep ^PRESTO_WORKER_ID; exec sleep 300'
  [[ $status != 0 && $status != 124 ]]
  [[ $output == *"presto: error: n2: no word from the plugin within 2 s [node-silent]"* ]]
  is "$(lines_with '[node-silent]') $(lines_with PRESTO_WORKER_ID)" "1 0"
}

@test "the deciding node without the plugin is named too" {
  cover n1 "$CLUSTER/plugstack.conf" < /dev/null
  user srun "${step[@]}" --presto-timeout=2 true
  [[ $status != 0 && $output == *"presto: error: n1: "*"[node-silent]"* ]]
}

@test "a step on nodes that all lack the plugin fails, whether it ends by itself or not" {
  for node in n1 n2; do cover $node "$CLUSTER/plugstack.conf" < /dev/null; done
  user srun -w n1,n2 --presto-workers=2 true
  is "$status $(lines_with '[plugin-absent]')" "1 1"
  # Neither of these asks for a container.
  PYXIS_CONTAINER_MOUNTS=/a:/a user srun -w n1 --presto-workers=2 --presto-timeout=1 sh -c 'sleep 300' --container-name=w
  [[ $status != 0 && $status != 124 ]]
  is "$(lines_with '[plugin-absent]')" 1
}

@test "a node that freezes is named, and srun ends" {
  stall_checks n2 "${step[@]}" --presto-timeout=3
  stop "$(stalled_stepd)" "$(stalled_task)" "$(< leader.pid)"
  await_srun
  kill -CONT "${stopped[@]}"
  only_error 'n2: *\[node-silent]'
  nothing_is_left
}

@test "a srun that is stopped tells so once when it wakes, and blames no node" {
  stall_checks n2 "${step[@]}" --presto-timeout=2
  eventually has_leaders 3
  stop "$srun_pid"
  release_checks
  # Not the greeters, which last as long as slurmstepd, and that may wait a minute for srun.
  eventually has_leaders 0
  kill -CONT "$srun_pid"
  await_srun
  only_error '*\[srun-silent]'
  nothing_is_left
}

@test "a task that hangs in an earlier plugin is named, and its node is not called dead" {
  sed -i "1i required $PREFIX/tests/hung_task.so" "$CLUSTER/plugstack.conf"
  for task in 3 0; do
    HUNG_TASK=$task refused task-silent "${step[@]}" --presto-timeout=3
    only_error "n$((task / 2 + 1))*slot $((task % 2))*"
  done
}

@test "a node's only task that hangs is named too, and neither node nor plugin is blamed" {
  sed -i "1i required $PREFIX/tests/hung_task.so" "$CLUSTER/plugstack.conf"
  HUNG_TASK=1 refused task-silent -w "n[1-3]" --presto-workers=1 --presto-timeout=2
  only_error 'n2*slot 0*'
  HUNG_TASK=0 refused task-silent -w n1 --presto-workers=1 --presto-timeout=2
  is "$(lines_with presto:)" 2
}

@test "a task that is stopped during the checks keeps every worker from starting" {
  stall_checks n2 "${step[@]}" --presto-timeout=6
  stop "$(stalled_task)"
  release_checks
  await_srun
  only_error 'n2*slot 0*\[task-silent]'
  nothing_is_left
}

@test "a leader that is killed is told of" {
  stall_checks n2 "${step[@]}"
  kill -KILL "$(< leader.pid)"
  await_srun
  only_error 'n2: the process that checks this node was killed*'
  nothing_is_left
}

@test "a file system that hangs on every node is named once, and the step ends" {
  [ -e /dev/fuse ] || skip "there is no /dev/fuse"
  mkdir hung
  for node in n1 n2 n3; do
    # A FUSE mount whose server never reads.
    in_background on-node $node bash -c "exec 7<> /dev/fuse && mount -i -t fuse \
      -o fd=7,rootmode=40000,user_id=0,group_id=0,allow_other x $PWD/hung && touch $PWD/$node.hung && exec sleep 60"
    eventually test -e $node.hung
  done
  refused file-system-hung "${step[@]}" --presto-timeout=3 --presto-dir=hung/run
  for node in n1 n2 n3; do on-node $node umount -cfl "$PWD/hung"; done
  only_error 'n\[1-3]: the file system of *hung/run did not answer*'
  nothing_is_left
}

@test "a step does not need slurmd for its checks" {
  stall_checks n3 "${step[@]}" --presto-timeout=4
  slurmd_away=n3
  kill -KILL "$(< "$CLUSTER/n3.pid")"
  release_checks
  eventually test -e worker-ran
  on-node n3 slurmd 3>&- 4>&-
  slurmd_away=
  await_srun
  [[ $status = 0 && $output != *presto:* ]]
}

@test "a step that is suspended during the checks for longer than the timeout still starts" {
  stall_checks n2 "${step[@]}" --presto-timeout=6
  scontrol suspend "$(squeue -ho %i)"
  sleep 9 # Slurm sends SIGTSTP, and SIGSTOP two seconds later
  release_checks
  scontrol resume "$(squeue -ho %i)"
  await_srun
  [[ $status = 0 && -e worker-ran && $output != *presto:* ]]
}

@test "a node whose slurmstepd dies ends the step" {
  stall_checks n2 "${step[@]}" --presto-timeout=3
  kill -KILL "$(stalled_stepd)"
  await_srun
  [[ $output == *n2* ]]
  nothing_is_left
}

@test "Ctrl-C during the checks leaves no process or lease" {
  stall_checks n2 "${step[@]}" --disable-status
  kill -INT "$srun_pid"
  await_srun
  nothing_is_left
}

@test "a step that is cancelled while one node is slow never starts, and blames no probe" {
  local daemon
  daemon=$(< "$CLUSTER/n2.service")
  kill -STOP "$daemon"
  in_background as-user srun "${step[@]}" --presto-dir=run touch worker-ran > srun.out 2>&1
  srun_pid=$!
  eventually pgrep -u tester -x presto-checks
  scancel --user tester
  eventually grep -q CANCELLED srun.out
  kill -CONT "$daemon"
  await_srun
  [[ $output != *probe-crashed* && ! -e run/step.json ]]
  nothing_is_left
}

@test "a step that is cancelled before its tasks reach the plugin does not call that absent" {
  sed -i "1i required $PREFIX/tests/hung_task.so" "$CLUSTER/plugstack.conf"
  HUNG_TASK=0 in_background as-user srun -N1 --presto-workers=2 --presto-dir=run --presto-record true > srun.out 2>&1
  srun_pid=$!
  eventually pgrep -u tester -x presto-checks
  scancel --user tester
  await_srun
  eventually no_jobs
  [[ $output != *presto:* ]]
  run ! grep 'Abandoning IO' "$CLUSTER"/n?.log
}

@test "scancel during the checks leaves no process or lease" {
  stall_checks n2 "${step[@]}"
  scancel --user tester
  await_srun
  [[ $output != *probe-crashed* ]]
  nothing_is_left
}
