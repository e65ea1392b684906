#!/usr/bin/env bats
# rig: GPUS=8
# Which way UCX 1.22 really sends a large message under each profile. n1 and n2 are made-up p5.48xlarge nodes, and
# n3 has two made-up InfiniBand cards.

load cluster
load efa

one_rail=(--presto-ucx=efa --presto-rails=rdmap145s0:1 --presto-timeout=100)
two_nodes=(-w "n[1-2]" --presto-workers=1 --presto-verify=node "${one_rail[@]}")

setup_file() {
  need_conda_ucx
  p5_nodes n1 n2
  infiniband_nodes n3
}

setup() {
  cluster_setup
  reset_wire
  for node in n1 n2; do loaded_modules $node efa_nv_peermem; done
}

# exchange MEMORY MEGABYTES SRUN_OPTION...: between two workers.
exchange() {
  rm -rf run
  user srun "${@:3}" --presto-dir=run "$PREFIX/tests/ucx-worker" exchange run --memory "$1" --megabytes "$2"
  [ "$status" = 0 ]
  [ "$(lines_with "$2 MiB intact")" = 2 ]
}

# most UNIT: the higher of the two workers' figures of "CUDA copies" or "MiB of GPU memory".
most() { grep -oE "[0-9]+ $1" <<< "$output" | sort -n | tail -1 | cut -d' ' -f1; }

@test "a p5 passes the proof with at most 600 device opens" {
  log_calls n1
  user srun -w "n[1-2]" --presto-workers=8 --presto-ucx=efa --presto-timeout=100 true
  [ "$status" = 0 ]
  [ "$(lines_with "[gpudirect-missing]")" = 0 ]
  [ "$(device_opens n1)" -le 600 ]
}

@test "a worker with 32 rails sends over all of them" {
  exchange host 32 -w "n[1-2]" --presto-workers=1 --presto-gpus=off --presto-timeout=100
  is "$(cat "$WIRE"/n2.*/rx_bytes | awk '$1 >= 900000' | wc -l)" 32
}

@test "memlock is named where a worker's rails exhaust it, and is not summed over workers" {
  export DOUBLE_MEMLOCK_MB=128
  for nodes in n1 "n[1-2]"; do
    refused memlock-low -w "$nodes" --presto-workers=1 --presto-ucx=efa --presto-gpus=off --presto-timeout=100
    [[ $output == *"the memlock limit is 128 MiB, and UCX's queues for a worker with 32 rails"*LimitMEMLOCK* ]]
    [ "$(lines_with "presto: error")" = 1 ]
  done
  user srun -w n1 --presto-workers=8 --presto-ucx=efa --presto-timeout=100 true
  [ "$status" = 0 ]
}

@test "with GPUDirect, GPU memory goes in place, and an async pool's through 1 GiB of staging" {
  exchange cuda 8 "${two_nodes[@]}"
  is "$(most "CUDA copies")" 0
  exchange cuda-pool 8 "${two_nodes[@]}"
  is "$(most "CUDA copies")" 2
  is "$(most "MiB of GPU memory")" $((1024 + 16))
}

@test "without GPUDirect the module is named, and GPU memory goes in large pieces, also to a node that has it" {
  loaded_modules n2
  for memory in cuda cuda-pool; do
    exchange $memory 40 "${two_nodes[@]}"
    [[ $output == *"warning: n2: slot 0: rail rdmap145s0:1: GPUDirect"*"[gpudirect-missing]"*efa_nv_peermem* ]]
    [ "$(most "CUDA copies")" -le 4 ]
    [ "$(most "MiB of GPU memory")" -le $((1024 + 80)) ]
  done
  loaded_modules n1
  exchange cuda 40 "${two_nodes[@]}"
  is "$(most "CUDA copies")" 4
}

@test "presto-slots exec stages through the host too, and a user's setting against it is kept and named" {
  loaded_modules n1
  user srun -w n1 -n1 --gpus=1 presto-slots exec --ucx=efa --rails=rdmap145s0:1 -- printenv UCX_RNDV_FRAG_MEM_TYPES
  [[ $output == *"staged through the host [gpudirect-missing]"* ]]
  grep -x host <<< "$output"
  UCX_RNDV_FRAG_MEM_TYPES=cuda workers -w n1 --presto-workers=1 "${one_rail[@]}"
  [[ $output == *"copies of a few KB"*"take out UCX_RNDV_FRAG_MEM_TYPES=cuda in your environment"* ]]
  is "$(seen UCX_RNDV_FRAG_MEM_TYPES)" cuda
}

@test "an EFA without RDMA write is told, and only an async pool's memory suffers from it" {
  wire_switch rdma 1
  exchange cuda 2 "${two_nodes[@]}"
  [ "$(lines_with "[efa-no-rdma-write]")" = 1 ]
  is "$(most "CUDA copies")" 0
  exchange cuda-pool 2 "${two_nodes[@]}"
  [ "$(most "CUDA copies")" -ge 512 ]
}

@test "GPU workers of one node use NVLink, and leave the EFA alone" {
  exchange cuda 8 -w n1 --presto-workers=2 "${one_rail[@]}"
  is "$(received_mib)" 0
}

@test "on TCP, an async pool's memory goes in few copies, and within a node by cuda_ipc" {
  exchange cuda-pool 16 -w "n[1-2]" --presto-workers=1 --presto-ucx=tcp
  is "$(most "CUDA copies")" 8
  exchange cuda-pool 16 -w n1 --presto-workers=2 --presto-ucx=tcp
  is "$(most "CUDA copies") $(most "MiB of GPU memory")" "12 $((128 + 32))"
}

@test "CPU workers on EFA read large messages by RDMA" {
  UCX_PROTO_INFO=y exchange host 1 "${two_nodes[@]}" --presto-gpus=off
  grep -E '\.\.inf \|.* rendezvous zero-copy read from remote +\| srd/rdmap145s0:1 ' <<< "$output"
}

@test "an NDR port keeps both its paths" {
  wire_switch speed 128
  wire_switch lmc 0
  # The doubles have no rc, and their srd cannot read while it handles peers' errors.
  UCX_TLS=ib,tcp VELOX_UCX_ERROR_HANDLING=0 UCX_PROTO_INFO=y exchange host 1 -w n3 --presto-workers=2 --presto-gpus=off
  grep -E '\.\.inf \|.* read from remote +\| srd/mlx5_0:1 50% on path0 and 50% on path1' <<< "$output"
}
