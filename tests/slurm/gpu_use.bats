#!/usr/bin/env bats
# rig: NODES=1 GPUS=2
# The record's samples of the workers' GPUs, from a made-up NVML that the node's own loader finds.

load cluster

reported() { presto-slots report run --json | jq -c "$1"; }
shows() { [ "$(reported "$1" 2> /dev/null)" = "$2" ]; }
no_probe() { ! pgrep --uid tester --runstates D,R,S,T -f 'presto-probe --gpu-use' --ns "$(< "$CLUSTER/n1.holder")" --nslist uts; }

@test "each worker's GPU is sampled, and an NVML that hangs holds up neither the record nor the step's end" {
  mkdir nvml
  cc -shared -fPIC -DHANG="\"$PWD/hang\"" -Wl,-soname,libnvidia-ml.so.1 -o nvml/libnvidia-ml.so.1 \
    "$BATS_TEST_DIRNAME/../doubles/gpu_use.c"
  ldconfig -X -i -C "$PWD/nvml/cache" "$PWD/nvml"
  on-node n1 mount --bind "$PWD/nvml/cache" /etc/ld.so.cache
  in_background as-user srun -N1 --gpus-per-node=2 --presto-workers=2 --presto-ucx=off --presto-verify=off \
    --presto-dir=run --presto-record sh -c 'until [ -e go ]; do sleep 0.1; done'
  srun=$!
  eventually shows '[.workers[] | .gpu_busy_share, .gpu_peak_memory_bytes / 1073741824]' '[0.16,16,0.17,17]'
  touch hang
  saved=$(jq .updated run/record/n1.json)
  eventually jq -e ".updated > $saved + 1" run/record/n1.json
  touch go
  wait "$srun"
  is "$(reported '[.sound, .workers[1].gpu_busy_share]')" '[true,0.17]'
  eventually no_probe
}
