#!/usr/bin/env bats
# rig: NODES=2
# shellcheck disable=SC2016 # single quotes are for the task's shell
# --mpi is the user's: a worker has the PMI that it would have had without the plugin.

load cluster

step=(-N2 --presto-workers=2 --presto-ucx=tcp)

# With Slurm's own client library, each rank learns a value of the next and prints "SIZE:VALUE".
setup_file() {
  cc -x c -o "$WORK/ring" - -lpmi2 << 'END'
#include <slurm/pmi2.h>
#include <stdio.h>
int main(void) {
  int spawned, size, rank, application, length;
  char job[64], key[32], value[64];
  if (PMI2_Init(&spawned, &size, &rank, &application)) return 1;
  if (size == 1) return puts("alone") < 0;
  sprintf(key, "key%d", rank);
  sprintf(value, "rank%d", rank);
  if (PMI2_Job_GetId(job, sizeof job) || PMI2_KVS_Put(key, value) || PMI2_KVS_Fence()) return 2;
  sprintf(key, "key%d", (rank + 1) % size);
  if (PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length)) return 3;
  printf("%d:%s\n", size, value);
  fflush(stdout);
  return PMI2_Finalize();
}
END
  chmod 755 "$WORK/ring"
}

ring_closes() {
  user srun "$@" "$WORK/ring"
  is "$status $(grep -v 'cores-shared\|fix:' <<< "$output" | sort | xargs)" "0 4:rank0 4:rank1 4:rank2 4:rank3"
}

# site_default TYPE: for this test's srun.
site_default() {
  sed "s/^MpiDefault=.*/MpiDefault=$1/" "$SLURM_CONF" > "$CLUSTER/other-default.conf"
  export SLURM_CONF=$CLUSTER/other-default.conf
}

@test "a worker gets PMI2 where the option, the variable or the site chose it" {
  ring_closes --mpi=pmi2 "${step[@]}"
  ring_closes --mpi=pmi2 -N1 --presto-workers=4 --presto-ucx=off
  SLURM_MPI_TYPE=pmi2 ring_closes "${step[@]}" --export=NONE
  site_default pmi2
  ring_closes "${step[@]}"
}

@test "a worker that would have had no PMI has none" {
  user srun "${step[@]}" "$WORK/ring"
  is "$(xargs <<< "$output")" "alone alone alone alone"
  site_default pmi2
  SLURM_MPI_TYPE=none workers "${step[@]}" --presto-dir=run
  is "$output$(seen PMI_FD) $(jq '.nodes | length' run/step.json)" "- - - - 2"
}

@test "the proof and the run folder hold under any type" {
  for type in none pmi2 $(srun --mpi=list 2>&1 | grep -o cray_shasta); do
    workers "${step[@]}" --mpi="$type" --presto-dir="$type"
    is "$output$(seen PRESTO_WORKER_ID) $(jq '.nodes | length' "$type/step.json")" "0 1 2 3 2"
    [ -s "$type/proof.json" ]
  done
}
