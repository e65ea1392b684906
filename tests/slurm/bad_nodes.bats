#!/usr/bin/env bats
# Going on without bad nodes, the survey, and what the admin learns.
# rig: NODES=4
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster

setup_file() {
  install "$BATS_TEST_DIRNAME/../doubles/mock-presto" "$PREFIX/tests/"
  install -D "$BATS_TEST_DIRNAME/../../etc/health-check" "$PREFIX/share/spank-presto/health-check"
  export PRESTO_LAUNCHER=$PREFIX/tests/mock-presto PRESTO_NATIVE_SERVER=$PREFIX/tests/mock-presto
  export PRESTO_CONFIG=$PREFIX/config
  cp -r "$BATS_TEST_DIRNAME/../../etc/sbatch/config" "$PRESTO_CONFIG"
}

teardown() {
  on-node n2 nft delete table inet wall 2> /dev/null || true
  [ -z "${slurmd_away:-}" ] || on-node "$slurmd_away" slurmd 3>&- 4>&-
  cluster_teardown
}

wall_in_n2() {
  on-node n2 nft 'add table inet wall; add chain inet wall outside { type filter hook input priority 0; }
    add rule inet wall outside iifname eth0 tcp dport 10000-32767 reject with tcp reset'
}

# in_job: runs standard input in an allocation of all nodes. `nodes` there prints those of the cluster.
in_job() {
  { echo 'nodes() { echo "on $(jq -r ".nodes[].name" "$PRESTO_RUN_DIR/step.json" | xargs)"; }; export -f nodes' && cat; } > session
  user salloc -Q -N4 --exclusive --presto-workers=1 --presto-gpus=off --presto-ucx=tcp bash -e session
}

advice() { sed -n 's/^presto:   fix: To go on without .* \(--\(min-\)\?nodes=.*\)/\1/p' <<< "$output"; }

@test "srun's way past a bad node works, and only that node's daemon keeps the blame, also over a restart" {
  wall_in_n2
  local step=(-N3 -x n4 --presto-workers=1 --presto-ucx=tcp) options
  for options in "" "-w n[1-3] -n3"; do
    # shellcheck disable=SC2086 # several words
    user srun "${step[@]}" $options hostname
    [[ $output == *"n2: "*"[fabric-control-failed]"*"[sound-nodes-remain]"* ]]
    # shellcheck disable=SC2046,SC2086
    user srun "${step[@]}" $options $(advice) hostname
    is "$status $(grep -x 'n[0-9]' <<< "$output" | sort | xargs)" "0 n1 n3"
  done
  refused interface-unknown "${step[@]}" --presto-address=none
  is "$(advice)" ""

  start-daemon n2
  is "$(daemon_status n2 '[.history[] | [.code, .severity, .user_id, .job_id > 0]]')" \
    '[["fabric-control-failed","error",4242,true],["fabric-control-failed","error",4242,true]]'
  is "$(daemon_status n1 .history)" '[]'
  is "$(on-node n2 setpriv --reuid 4244 presto-slots status --json | jq -c '.history[0] | [.code, .job_id, .message]')" \
    '["fabric-control-failed",null,null]'
  on-node n2 presto-slots status | grep -E 's ago +[0-9]+\.0 +4242 +error +fabric-control-failed'
  on-node n2 presto-slots status --prometheus | grep -Fx 'presto_history_findings{code="fabric-control-failed",severity="error"} 2'
  grep 'of user 4242 blames this node: error: .*\[fabric-control-failed\]' "$CLUSTER/n2.service.log"
}

@test "a cluster shrinks only when asked, and then says in its run folder and report which nodes it left out" {
  stop-daemon n1
  stop-daemon n2
  in_job << 'END'
presto-slots cluster run --exclude n1 true 2> refusal || cat refusal
presto-slots cluster run $(sed -n 's/.*or the template, //p' refusal) bash -c nodes
presto-slots cluster run --nodes 3 true || echo "status $?"
srun --presto-workers=off --overlap -N1 -n1 -w n1 presto-slots cluster run --dir run --min-nodes 2 bash -c 'nodes; presto-slots run-sql "SELECT 1"'
END
  is "$status $(advice | xargs)" "0 --min-nodes=2 --exclude=n[1-2] --min-nodes=2 --exclude=n[1-2]"
  [[ $output == *"error: n2: "*"on n3 n4"*"needs 3 nodes, and the job has 2 that it can use [nodes-too-few]"*"status 1"*"on n3 n4"*"SELECT 1"* ]]
  [[ $output == *"presto: warning: n[1-2]: left out for daemon-down: "*"[node-left-out]"* ]]
  is "$(jq -r .coordinator_node run/cluster.json)" n3
  is "$(presto-slots report run --json | jq -c '[.findings[] | select(.code == "node-left-out").nodes[]]')" '["n1","n2"]'
  grep -q daemon-down run/earlier/try-1/refused.json
}

@test "a dead node is replaced, and so are all that were tried, but a fault of the request is not retried" {
  kill "$(< "$CLUSTER/n1.pid")"
  slurmd_away=n1
  stop-daemon n2
  in_job << 'END'
presto-slots cluster run --nodes 1 bash -c nodes
presto-slots cluster run --nodes 1 --exclude 'n[1-2]' --dir wrong --set 'a={{ b }}' true || echo "status $?"
END
  [[ $output == *"n1: left out for node-silent: Slurm cannot start tasks"*"n2: left out for daemon-down"*"on n3"*"[template-unfilled]"*"status 1" ]]
  [ ! -e wrong/earlier ]
}

@test "restart keeps the settings and replaces a node that has gone bad; status --watch and run-sql tell of a dead worker" {
  in_job << 'END' &
echo A=kept > env
eval "$(PRESTO_WORKER_ENV_FILE=env presto-slots cluster up --dir run --nodes 2 --set a.b=1 --set c.d=1)"
presto-slots cluster restart --set nonsense || presto-slots cluster status
kill -KILL "$(< run/worker-1/pid)"
until [ -e run/ended/1 ] && [ -e stopped ]; do sleep 0.1; done
presto-slots run-sql 'SELECT 1' 2> sql
presto-slots cluster status --watch > watch 2>&1 &
timeout 60 sh -c "until grep -qE '^n1 +1/1 +[0-9.]+ +[0-9.]+ +1/1' watch; do sleep 0.1; done"
cd /
eval "$(presto-slots cluster restart --set c.d=2)"
cd -
wait
nodes > used
tr '\0' '\n' < "/proc/$(< run-2/worker-1/pid)/environ" | grep -x A=kept
presto-slots cluster down --dir run
END
  eventually test -e run/ended/1
  stop-daemon n2
  touch stopped
  wait $!
  is "$(< used) $(jq -r .state run-2/cluster.json)" "on n1 n3 down"
  is "$(grep -E '^(a.b|c.d)=' run-2/worker-1/etc/config.properties | xargs)" "a.b=1 c.d=2"
  grep -F 'worker 1 of the cluster has ended [server-ended]' sql
  grep -E '^n2 +0/1 ' watch
}

@test "one survey names every bad node, and measures the rest" {
  wall_in_n2
  stop-daemon n4
  in_job <<< 'presto-slots survey --dir survey --json > survey.json || presto-slots survey --exclude n2,n4'
  is "$(jq -c '[.nodes[] | [.name, .sound, .findings[0].code, .sent_gbps > 0]]' survey.json)" \
    '[["n1",true,null,true],["n2",false,"fabric-control-failed",false],["n3",true,null,true],["n4",false,"daemon-down",false]]'
  [[ $status == 0 && $output == *"checking 2 nodes, without n[2,4]"*"n3 "*" sound "*"% "*"sound:      n[1,3]" ]]
  is "$(presto-slots report survey --json | jq -c '[.findings[] | select(.code == "node-left-out").nodes[]]')" '["n4","n2"]'
}

@test "the health script drains with a reason, resumes its own drain, and leaves the admin's alone" {
  check() { on-node n3 env -i SLURMD_NODENAME=n3 SLURM_CONF="$SLURM_CONF" PATH="$(dirname "$(command -v sinfo)")" "$PREFIX/share/spank-presto/health-check"; }
  stop-daemon n3
  run -1 check
  [[ $(sinfo -hR) == "daemon-down "*n3* ]]
  start-daemon n3
  check
  is "$(sinfo -hR)" ""
  scontrol update NodeName=n3 State=DRAIN Reason=fans
  check
  [[ $(sinfo -hR) == "fans "* ]]
  scontrol update NodeName=n3 State=RESUME
}
