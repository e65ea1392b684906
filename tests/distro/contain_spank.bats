#!/usr/bin/env bats
# rig: NODES=2 NODE_FLAG=contain_spank
# From Slurm 24.05, contain_spank runs task_exit in a clone of slurmstepd that shares its memory but not its
# descriptors. That hook ends the lease and saves the rails' counters.

load ../slurm/cluster

@test "a step's fixed ports are free for the next step" {
  scontrol show config | grep '^SlurmdParameters.*contain_spank'
  user salloc -N2 --presto-workers=4 --presto-ucx=off --presto-port=20000 sh -c 'srun true && srun true'
  [ "$status" = 0 ]
  eventually no_leases n1
}

@test "the rails' counters are saved, as the user" {
  install -m 755 "$BATS_TEST_DIRNAME/../doubles/scripted-probe" "$PREFIX/libexec/spank-presto/presto-probe"
  on-node n1 "$BATS_TEST_DIRNAME/../doubles/efa-node.sh" 4
  user srun -w n1 --presto-workers=2 --presto-ucx=efa --presto-verify=node --presto-dir=run true
  [ "$status" = 0 ]
  [ "$(stat -c %U run/counters-n1.json)" = tester ]
}
