#!/usr/bin/env bats
# A rail that goes down under a running cluster, and a survey of made-up EFA nodes.
# rig: NODES=3
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster
load efa

setup_file() {
  need_conda_ucx
  g7e_nodes n1 n2 n3
  install "$BATS_TEST_DIRNAME/../doubles/mock-presto" "$PREFIX/tests/"
  export PRESTO_LAUNCHER=$PREFIX/tests/mock-presto PRESTO_NATIVE_SERVER=$PREFIX/tests/mock-presto
}

@test "status, the report and the daemon name a rail that goes down, and a survey then goes past its node" {
  cp -r "$BATS_TEST_DIRNAME/../../etc/sbatch/config" .
  cat > session << 'END'
presto-slots cluster up --dir run --nodes 2
presto-slots cluster status --dir run > before
touch up
until grep -qs lost_rails.:..rdma run/record/n2.json; do sleep 0.1; done
presto-slots cluster status --dir run &> after || true
mkdir no-srun && ln -s /bin/false no-srun/srun
PATH=$PWD/no-srun:$PATH presto-slots cluster status --dir run &> blind
presto-slots cluster down --dir run
presto-slots survey --json > survey.json || true
END
  user salloc -Q -N3 --exclusive --presto-workers=1 --presto-ucx=efa bash -e session &
  eventually test -e up
  local rail
  rail=$(jq -r '.slots[1].rails[0]' run/step.json)
  on-node n2 sh -c "echo '1: DOWN' > /sys/class/infiniband/${rail%:*}/ports/1/state"
  wait $!
  grep -F 'is up.' before
  [[ $(< after) == *"is degraded"*"error: n2: rail $rail is down [rail-lost]"* ]]
  grep -F '[rails-unwatched]' blind
  run -1 presto-slots report run
  [[ $output == *"FAILED: "*"rail $rail went down"* ]]
  is "$(daemon_status n2 '[.history[].code]')" '["rail-lost","rails-missing"]'
  is "$(jq -c '[.sound_nodes, .nodes[0].ports_gbps, .nodes[1].findings[0].code]' survey.json)" '["n[1,3]",1600,"rails-missing"]'
  jq -e '.nodes[1].findings[0].fix | contains("Reboot the instance")' survey.json
  # The made-up wire is far slower than its ports say.
  jq -e 'any(.findings[]; .code == "fabric-slow")' survey.json
}
