# shellcheck shell=bash disable=SC2154 # bats' `run` sets status and output
# For the .bats files here. Each runs as root in a cluster of its own, of three nodes n1 to n3:
#
#   ./dev test slurm tests/slurm/FILE.bats
#
# A line "# rig: NAME=VALUE..." in the file gives other settings to tests/rigs/slurm-nodes.sh.
#
# After `load cluster`, each test starts in an empty folder of the ordinary user's, and must leave no node
# drained. plugstack.conf and stopped daemons are put back after each. The rig gives $PREFIX, $CLUSTER,
# as-user, on-node, start-daemon and stop-daemon. A file with a setup or teardown of its own calls
# cluster_setup and cluster_teardown from them.

bats_require_minimum_version 1.5.0

export PLUGIN=$PREFIX/lib/spank-presto/spank_presto.so

cluster_setup() {
  cd "$(as-user mktemp -d "$WORK/test.XXXXXX")" || return
  chmod 755 .
  cp "$CLUSTER/plugstack.conf" "$BATS_TEST_TMPDIR/"
  background=()
  configured=()
}

cluster_teardown() {
  local holder node
  [ ${#background[@]} = 0 ] || kill "${background[@]}" 2> /dev/null || true
  cp "$BATS_TEST_TMPDIR/plugstack.conf" "$CLUSTER/"
  scancel --user tester
  eventually no_jobs
  for node in "${configured[@]}"; do stop-daemon "$node"; done
  for holder in "$CLUSTER"/n*.holder; do
    node=$(basename "$holder" .holder)
    [ -e "$CLUSTER/$node.service" ] || [ "${DAEMONS:-yes}" = no ] || start-daemon "$node"
  done
  [ -z "$(sinfo -h -t drain,down -o %N)" ]
}

setup() { cluster_setup; }
teardown() { cluster_teardown; }

no_jobs() { [ -z "$(squeue -h)" ]; }

# eventually COMMAND...: retries for up to a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# srun returns while its job is still completing. Until that is over, Slurm passes over its nodes or lets the next
# job wait, and says so. A job on a node that a test has broken goes on completing, so this gives up.
let_jobs_complete() {
  local deadline=$((SECONDS + 10))
  while [ -n "$(SLURM_CONF=$CLUSTER/slurm.conf squeue -h -t completing)" ] && ((SECONDS < deadline)); do
    sleep 0.05
  done
}

# in_background COMMAND...: ended with the test. Its pid is in $!.
in_background() {
  "$@" 3>&- 4>&- &
  background+=($!)
}

# user COMMAND...: as the ordinary user and with a deadline; sets $status and $output like `run`.
user() {
  [[ ! $* =~ srun|salloc|sbatch ]] || let_jobs_complete
  run timeout -k 5 120 as-user "$@"
  printf '$ %s\n%s\n(exit %s)\n' "$*" "$output" "$status" # bats shows this if the test fails
}

# plugin_arguments ARG...: the plugin's line in plugstack.conf, for this test.
plugin_arguments() { echo "required $PLUGIN $*" > "$CLUSTER/plugstack.conf"; }

# lines_with TEXT: how many lines of $output hold TEXT.
lines_with() { grep -cF -- "$1" <<< "$output" || true; }

# refused CODE SRUN_OPTION...: srun exits non-zero, names CODE once with a fix, and starts no worker anywhere.
refused() {
  user srun "${@:2}" sh -c 'touch "worker-ran-$$"'
  [ "$status" -ne 0 ]
  [ "$status" -ne 124 ]
  [ "$(lines_with "[$1]")" = 1 ]
  [[ $output == *"[$1]"$'\n'*"presto:   fix: "* ]]
  [ -z "$(compgen -G 'worker-ran-*')" ]
}

# hold_port nK PORT: something else listens there until the test ends.
hold_port() {
  in_background on-node "$1" socat "TCP4-LISTEN:$2,reuseaddr,fork" /dev/null
  eventually listens "$1" "$2"
}

listens() { [ -n "$(on-node "$1" ss -Hltn "sport = :$2")" ]; }

# workers SRUN_OPTION...: a step that must succeed. Each task saves its environment and its CPUs in task-ID.
workers() {
  rm -f task-*
  # shellcheck disable=SC2016 # for the task's shell
  user srun "$@" sh -c '{ env; sed -n "s/^Cpus_allowed_list:./AFFINITY=/p" /proc/self/status; } > "task-$SLURM_PROCID"'
  [ "$status" = 0 ]
}

# seen NAME: that variable in each task of `workers`, in task order and on one line; "-" where it is not set.
seen() {
  local id=0 values=()
  while [ -e "task-$id" ]; do
    values+=("$(sed -n "s/^$1=//p" "task-$id" | grep '' || echo -)")
    id=$((id + 1))
  done
  echo "${values[*]}"
}

# is ACTUAL EXPECTED
is() {
  [ "$1" = "$2" ] && return
  printf 'got      %s\nexpected %s\n' "$1" "$2"
  return 1
}

# hold_workers NAME SRUN_OPTION...: starts a step whose workers stay until the test ends, and waits for its
# NAME/step.json. srun's pid is in $!.
hold_workers() {
  let_jobs_complete
  in_background as-user srun --presto-dir="$1" "${@:2}" sleep 300
  eventually test -e "$1/step.json"
}

# daemon_status nK FILTER: jq's FILTER on what that node's daemon tells root.
daemon_status() { on-node "$1" presto-slots status --json | jq -c "$2"; }

no_leases() { [ "$(daemon_status "$1" .leases)" = '[]' ]; }

# site_settings nK LINE...: restarts that node's daemon with this helperd.toml, for this test.
site_settings() {
  printf '%s\n' "${@:2}" > "$PWD/$1.toml"
  start-daemon "$1" --config "$PWD/$1.toml"
  configured+=("$1")
}
