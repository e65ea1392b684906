# shellcheck shell=bash disable=SC2034 # the tests read what these set
# For the tests that run whole clusters, with tests/doubles/mock-presto for the servers. Load it after `cluster`.

doubles=$BATS_TEST_DIRNAME/../doubles
probe=$PREFIX/libexec/spank-presto/presto-probe

setup_file() {
  install "$doubles/mock-presto" "$PREFIX/tests/"
  # Debian's UCX has no CUDA module, for which the real node checks would refuse GPU workers.
  mv "$probe" "$probe.real"
  install "$doubles/scripted-probe" "$probe"
  export PRESTO_LAUNCHER=$PREFIX/tests/mock-presto PRESTO_NATIVE_SERVER=$PREFIX/tests/mock-presto
}

setup() {
  cluster_setup
  cp -r "$BATS_TEST_DIRNAME/../../etc/sbatch" .
}

# submit SBATCH_ARGUMENT...: starts a job. Its id is in $job and its run folder in $run.
submit() {
  job=$(as-user sbatch --parsable --output=job.log "$@")
  run=presto-$job
}

# finish: waits for the job's end. Its exit status is in $status and what it printed in $output.
finish() {
  eventually no_jobs
  status=$(scontrol show job "$job" | sed -n 's/.* ExitCode=\([0-9]*\):.*/\1/p')
  output=$(< job.log)
  tail -v -n 30 job.log "$run"/*.log "$run/worker-0/worker.log" || true # bats shows this if the test fails
}

run_job() {
  submit "$@"
  finish
}

no_guards() { ! pgrep --runstates D,R,S,T presto-guard; }

# The forwarder and the keeper of queries end when they see that the cluster is gone.
no_followers() { ! pgrep --uid tester --runstates D,R,S,T -x presto-slots > /dev/null; }

nothing_is_left() {
  local node
  eventually no_followers
  is "$(pgrep --list-full --uid tester --runstates D,R,S,T)" ""
  eventually no_guards
  for node in n1 n2 n3; do no_leases $node; done
}

# The job's log without our lines, and without what a UCX that has no CUDA says of a GPU worker's variables.
client_output() { grep -v '^presto:\|UCX  WARN' job.log; }

slots() { jq -r "[.slots[] | $1] | join(\" \")" "$run/step.json"; }

# make_image NAME VARIABLE=VALUE...: a folder that tests/doubles/enter_root.cpp enters as pyxis does an image.
# It has programs only with the mounts in $image_mounts.
make_image() {
  printf 'required %s\n' "$PREFIX/tests/enter_root.so" "$PLUGIN" > "$CLUSTER/plugstack.conf"
  as-user mkdir -p "$1/etc"
  cp -P /bin /lib /lib64 "$1/" 2> /dev/null || true
  printf '%s\n' PATH=/usr/bin "${@:2}" > "$1/etc/environment"
  cp /etc/hosts "$1/etc/"
  image_mounts=/usr:/usr,$PREFIX/tests:/opt/presto
}
