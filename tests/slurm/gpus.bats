#!/usr/bin/env bats
# rig: NODES=2 GPUS=4
# GPU workers on two made-up g7e nodes, with the real probe and UCX 1.22: the GPUs, the proof with their memory and
# within a node, multi-node NVLink, and what the record says of those paths.
# shellcheck disable=SC2016 # single quotes are for the worker

load cluster
load efa

two=(-N2 --presto-workers=2 --presto-ucx=efa --presto-timeout=100)
one=(-w n1 --presto-workers=4 --presto-ucx=efa --presto-timeout=100)
# A leg that stalls is waited for a fifth of this.
soon=--presto-timeout=20

setup_file() {
  need_conda_ucx
  g7e_nodes n1 n2
  for node in n1 n2; do loaded_modules $node efa_nv_peermem; done
}

setup() {
  cluster_setup
  reset_wire
  for node in n1 n2; do on-node $node rm -rf /dev/nvidia-caps-imex-channels; done
}

# recorded SHELL_COMMAND SRUN_OPTION...: GPU workers exchange after that command. Sets $report.
recorded() {
  rm -rf run
  user srun "${@:2}" --presto-dir=run --presto-record \
    sh -c "$1"'; exec "$0" exchange run --memory cuda-pool --megabytes 8' "$PREFIX/tests/ucx-worker"
  [ "$status" = 0 ]
  report=$(presto-slots report run --json | jq -c '[.verdict, (.findings[].code | select(startswith("nvlink-")))]')
}

@test "every slot's GPU is tried, and each fault is named with its GPU and its cause alone" {
  wire_switch lost.n1.0 1
  wire_switch ecc.n1.1 2
  wire_switch mig.n1.2 1
  wire_switch held.n1.3 1
  wire_switch used.n2.1 92
  refused gpu-lost -N2 --presto-workers=4 --presto-ucx=efa
  [[ $output == *"n1: slot 0: GPU 0000:10:00.0 has fallen off the bus"* ]]
  [[ $output == *"n1: slot 1: GPU 0000:11:00.0 "*"uncorrectable ECC error encountered"*"[gpu-memory-errors]"* ]]
  [[ $output == *"n1: slot 2: GPU 0000:12:00.0 is in MIG mode"*"[gpu-mig-mode]"* ]]
  [[ $output == *"n1: slot 3: GPU 0000:13:00.0 is held by process 31337"*"[gpu-busy]"* ]]
  [[ $output == *"n2: slot 1: GPU 0000:11:00.0 has 92 of its 96 GiB of memory in use by process 31337"* ]]
  is "$(lines_with "presto: error")" 5
}

@test "a fault of the driver is told once for a node, and UCX is not blamed for it" {
  wire_switch cuinit.n1 802
  wire_switch cuinit.n2 803
  refused gpu-fabric-manager-down "${two[@]}"
  [[ $output == *"n2: "*"version mismatch"*"[gpu-driver-unusable]"* ]]
  is "$(lines_with "presto: error")" 2
}

@test "GPUs in exclusive mode pass a proof within the node, and the workers find them free" {
  wire_switch exclusive 1
  recorded : "${one[@]}"
  is "$(lines_with "presto: warning")" "$(lines_with "[cores-shared]")"
  is "$(jq -c '.legs | [length, (map(.ok) | unique), (map(.transports) | unique)]' run/proof.json)" '[12,[true],[["srd"]]]'
  is "$report" '["on-fabric"]'
}

@test "dead NVLinks and a small BAR1 are warned of, and that GPU's memory goes through the host" {
  wire_switch nvlinks.n1.2 0
  wire_switch bar1.n1.1 256
  workers "${one[@]}"
  [[ $output == *"slot 2: GPU 0000:12:00.0 has 0 active NVLinks"*"[nvlink-down]"* ]]
  [[ $output == *"slot 1: "*"256 MiB"*"[gpu-bar1-small]"* ]]
  is "$(seen UCX_RNDV_FRAG_MEM_TYPES)" "cuda host cuda cuda"
}

@test "a step of one node is refused if its EFAs carry nothing" {
  wire_switch drop 50
  refused efa-security-group "${one[@]}" $soon
}

@test "GPU memory that does not cross where host memory does is told, with the IOMMU that the node shows" {
  wire_switch gpu-dma.n2 1
  on-node n2 install -D -m 644 /dev/stdin /sys/bus/pci/devices/0000:10:00.0/iommu_group/type <<< DMA-FQ
  refused gpu-payload-stalled "${two[@]}" $soon
  on-node n2 rm -r /sys/bus/pci/devices/0000:10:00.0/iommu_group
  [[ $output == *"host memory crosses"*"but GPU memory does not; the IOMMU translates addresses for GPU 0000:10:00.0"* ]]
}

@test "GPU memory that arrives changed is refused, between nodes and within one" {
  wire_switch gpu-dma.n2 2
  refused gpu-payload-corrupt "${two[@]}"
  reset_wire
  wire_switch bad-ipc.n1.2 1
  UCX_TLS=tcp,srd,cuda_copy,cuda_ipc refused gpu-payload-corrupt "${one[@]}"
  [[ $output == *"n1: slot 2: host memory crosses between the workers of the node, but GPU memory arrives changed"* ]]
}

@test "the report knows GPU workers of one node that left EFA, and those that bypassed NVLink" {
  recorded 'export UCX_TLS=tcp,cuda_copy' "${one[@]}" --presto-verify=off
  is "$report" '["fell-back"]'
  efa_node n1 --type "" --gpus 4 4
  options=(-w n1 --presto-workers=2 --presto-ucx=tcp --presto-verify=node)
  recorded : "${options[@]}"
  is "$report" '["on-fabric"]'
  recorded 'export UCX_RNDV_PIPELINE_ERROR_HANDLING=n' "${options[@]}"
  is "$report" '["on-fabric","nvlink-bypassed"]'
  recorded 'export UCX_TLS=tcp,srd,cuda_copy' "${options[@]}" --presto-ucx=efa
  is "$report" '["on-fabric","nvlink-bypassed"]'
  recorded : "${options[@]}" --presto-ucx=efa
  is "$report" '["on-fabric"]'
  g7e_nodes n1
}

@test "auto takes multi-node NVLink, also under velox-testing's UCX_TLS, and the report counts it as the fabric" {
  nvlink_nodes 1 n1 n2
  UCX_TLS=^ib,ud:aux,sm recorded : -N2 --presto-workers=2 --presto-timeout=100
  [[ $output == *"auto chose nvlink"* ]]
  is "$(jq -c '.legs | map(.transports) | unique' run/proof.json)" '[["tcp","cuda_ipc"]]'
  is "$report" '["on-fabric"]'
  recorded 'export UCX_CUDA_IPC_ENABLE_MNNVL=n' -N2 --presto-workers=1 --presto-ucx=nvlink --presto-verify=off
  is "$report" '["fell-back"]'
}

@test "NVLink is refused without IMEX or one domain, and auto then goes on with EFA" {
  options=(-N2 --presto-workers=1 --presto-timeout=100)
  refused nvlink-unavailable "${options[@]}" --presto-ucx=nvlink
  nvlink_nodes 1 n1 n2
  wire_switch imex-down.n2 1
  refused fabric-wrong-transport "${options[@]}" --presto-ucx=nvlink
  [[ $output == *nvidia-imex-ctl* ]]
  nvlink_nodes 2 n2
  refused nvlink-domains-differ "${options[@]}" --presto-ucx=nvlink
  workers "${options[@]}"
  [[ $output == *"another NVLink domain"*"[nvlink-passed-over]"* ]]
  is "$(seen UCX_TLS)" "tcp,srd,cuda_copy tcp,srd,cuda_copy"
}
