#!/usr/bin/env bats
# The report on clusters that nobody has stopped.
# rig: GPUS=2 NODE_MEMORY=16384

load cluster
load presto_jobs

@test "a coordinator that dies is told without down, and a cluster that its job's end stops has not failed" {
  chown -R tester: sbatch
  cd sbatch
  cat > session << 'END'
presto-slots cluster up --kind cpu --dir bereft
kill -KILL "$(< bereft/coordinator/pid)"
timeout 60 sh -c 'until presto-slots report bereft | grep -q ^FAILED; do sleep 0.2; done'
END
  user salloc -Q --exclusive --mem=0 -N2 --presto-workers=1 --presto-ucx=off bash -e session
  is "$status" 0
  eventually no_jobs
  user salloc -Q --exclusive --mem=0 -N2 --presto-workers=1 --presto-ucx=off presto-slots cluster up --kind cpu --dir left
  eventually no_jobs
  run -1 presto-slots report bereft
  [[ ${lines[0]} == "FAILED: the coordinator ended"* ]]
  eventually presto-slots report left
  chmod -R a+rX left
  chmod 600 left/cluster.json
  run -1 setpriv --reuid 4244 --regid 4244 --clear-groups presto-slots report left
  [[ ${lines[0]} == "UNKNOWN: only the cluster's owner"* ]]
}
