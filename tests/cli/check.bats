#!/usr/bin/env bats
# presto-slots check, with the real libibverbs, the system's UCX and conda-forge's.
# shellcheck disable=SC2154,SC2034 # probe.bash and node.bash set and read variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load probe

system_libraries=$(pkg-config --variable=libdir ucx)
system_ucx=$(pkg-config --modversion ucx | cut -d. -f1,2)

# build NAME COMPILER_ARGUMENT...: /run/NAME on the node, from C on standard input.
build() { node cc -o "/run/$1" -x c - -x none "${@:2}"; }

# faulty_ucx STATEMENT: a libucp in /run/faulty that carries it out on being loaded.
faulty_ucx() {
  build faulty/libucp.so.0 -shared -fPIC -include signal.h -include unistd.h \
    <<< "__attribute__((constructor)) void start(void) { $1; }"
}

@test "a sound node passes, and says which UCX it tried on which rails" {
  slots check --ucx=tcp
  [ "$status" = 0 ]
  [[ $output == "ok: TCP on eth0, with UCX $system_ucx"*" from $system_libraries/libucp.so"* ]]
  slots check --json
  [ "$(jq -c '[.version, .ok, .fabric, .rails, .findings[].code]' <<< "$output")" = \
    '[1,true,"tcp",["eth0"],"fabric-chosen"]' ]
}

@test "a fault exits 1, with its finding alone on standard output under --json" {
  slots check --ucx=ib --json
  [ "$status" = 1 ]
  [ "$(jq -c '[.ok, .ucx, .findings[].code]' <<< "$output")" = '[false,null,"rails-missing"]' ]
}

@test "bad usage exits 2" {
  for option in --ucx=myrinet --timeout=0 --workers=-1 --worker=no-such-program --worker=/run --config=/run/none; do
    slots check "$option"
    [ "$status" = 2 ]
    [[ $output == *"presto:   fix: "* ]]
  done
}

@test "a UCX before 1.20 is too old for EFA, and fine for InfiniBand" {
  [ "${system_ucx#1.}" -lt 20 ] || skip "the system's UCX is $system_ucx"
  slots check --image --ucx=efa
  sole_error ucx-too-old
  [[ $output == *"is UCX $system_ucx"*"too old for EFA, which needs 1.20"* ]]
  slots check --image --ucx=ib
  [ "$status" = 0 ]
}

@test "an image with UCX 1.22 has the modules for EFA and CUDA, with no device or driver" {
  use_conda_ucx
  node ip link delete eth0
  slots check --image --ucx=efa --gpus=auto
  [ "$status" = 0 ]
  [ "$output" = "ok: the libraries for EFA and CUDA, with UCX 1.22.0 from /run/conda/lib/libucp.so.0.0.0" ]
}

@test "an EFA module that is absent or lacks its libraries is named" {
  use_conda_ucx
  node mount --bind /dev/null /run/conda/lib/libefa.so.1
  slots check --image --ucx=efa
  sole_error ucx-module-missing
  [[ $output == *"libuct_ib_efa.so.0.0.0 does not load: "*libefa.so.1* ]]
  node mount -t tmpfs -o mode=755 none /run/conda/lib/ucx
  slots check --image --ucx=efa
  [[ $output == *"has no module libuct_ib_efa.so [ucx-module-missing]"*--with-efa* ]]
}

@test "an image without verbs providers, or with those of another release, is named" {
  use_conda_ucx
  node mount --bind "$system_libraries/libibverbs" /run/conda/lib/libibverbs
  slots check --image --ucx=ib
  [[ $output == *"warning: no provider for InfiniBand"*"only 'mlx5' will work"* ]]
  node mount -t tmpfs -o mode=755 none /run/conda/lib/libibverbs
  node mount --bind /dev/null /run/conda/lib/libmlx5.so.1
  slots check --image --ucx=roce
  sole_error verbs-provider-missing
  slots check --image --ucx=efa
  [ "$status" = 0 ]
  [[ $output == *"warning: no provider for EFA"*"only 'efa' will work, which UCX links itself"* ]]
}

@test "a UCX_TLS without tcp needs UCX's module for rdmacm" {
  use_conda_ucx
  node mount --bind /dev/null /run/conda/lib/ucx/libuct_rdmacm.so.0.0.0
  slots check --image --ucx=ib
  [ "$status" = 0 ]
  variables+=("UCX_TLS=rc,self")
  slots check --image --ucx=ib
  sole_error ucx-module-missing
  [[ $output == *--with-rdmacm* ]]
}

@test "an address on a bridge, which UCX 1.22 passes over, is named with the setting that mends it" {
  use_conda_ucx
  node sh -ec 'ip link add br0 up type bridge; ip link add v0 up master br0 type veth peer name v1
    ip link set v1 up; ip addr add 198.51.100.1/24 dev br0'
  eventually node grep -qx up /sys/class/net/br0/operstate
  slots check --ucx=tcp --rails=eth0 --address=br0
  sole_error ucx-address-unusable
  variables+=(UCX_TCP_BRIDGE_ENABLE=y)
  slots check --ucx=tcp --rails=eth0 --address=br0
  [ "$status" = 0 ]
}

@test "--devices passes a host whose libraries are in an image, and fails a faulty device" {
  node mount --bind /dev/null "$system_libraries/libucp.so.0"
  slots check --devices --ucx=tcp
  [ "$output" = "ok: the devices for TCP: eth0" ]
  node "$doubles/efa-node.sh" --type "" 1
  slots check --devices --ucx=efa
  sole_error verbs-open-failed
  node mount --bind /dev/null "$system_libraries/libibverbs.so.1"
  variables=(UCX_TLS=tcp)
  slots check --devices --ucx=efa
  [ "$status" = 0 ]
  [[ $output == *"warning: cannot load libibverbs"*"ok: the devices for EFA: rdmap145s0:1" ]]
  node chmod 600 /dev/infiniband/uverbs0
  slots check --devices --ucx=efa
  sole_error verbs-node-unusable
  slots check --devices --image
  [ "$status" = 2 ]
}

@test "libraries or modules of two installations are refused" {
  mount_conda_ucx
  variables=(UCX_MODULE_DIR=/run/conda/lib/ucx)
  slots check --ucx=tcp
  sole_error ucx-mixed
  [[ $output == *"come from $system_libraries and /run/conda/lib "* ]]
  node mkdir -m 755 /run/stray
  node ln -s /run/conda/lib/libucs.so.0 /run/stray/
  variables=(LD_LIBRARY_PATH=/run/stray)
  slots check --ucx=tcp
  sole_error ucx-mixed
}

@test "a site can pin the version and require a prefix" {
  mount_conda_ucx
  node ln -s conda /run/current
  put /run/site.toml '[ucx]' 'version = "1.22"' 'prefix = "/run/current"'
  slots check --ucx=tcp --config=/run/site.toml
  [ "$status" = 1 ]
  [[ $output == *"this site requires 1.22 [ucx-version-pinned]"*"requires it from /run/current [ucx-wrong-prefix]"* ]]
  variables=(LD_LIBRARY_PATH=/run/conda/lib)
  slots check --ucx=tcp --config=/run/site.toml
  [ "$status" = 0 ]
}

@test "UCX is found by the worker's own run path, which LD_LIBRARY_PATH beats only where the loader lets it" {
  mount_conda_ucx
  for tags in enable disable; do
    build "$tags" /run/conda/lib/libucp.so "-Wl,--no-as-needed,--$tags-new-dtags,-rpath,\$ORIGIN/conda/lib" \
      <<< 'void ucp_get_version_string(void); int main(void) { ucp_get_version_string(); }'
  done
  version() { slots check --ucx=tcp --json --worker="$1" && jq -r .ucx.version <<< "$output"; }
  [ "$(version /run/enable)" = 1.22.0 ]
  variables=("LD_LIBRARY_PATH=$system_libraries" "PATH=/run")
  [[ $(version enable) == "$system_ucx"* ]]
  [ "$(version disable)" = 1.22.0 ]
}

@test "a UCX that does not load or start is named with its reason" {
  variables=(UCX_TCP_TX_SEG_SIZE=plenty)
  slots check --ucx=tcp
  sole_error ucx-start-failed
  [[ $output == *plenty* ]]
  node mount --bind /dev/null "$system_libraries/libucp.so.0"
  slots check --ucx=tcp
  sole_error ucx-missing
}

@test "GPU workers need libcuda, and a UCX with CUDA" {
  node "$doubles/efa-node.sh" --type "" --gpus 1 0
  slots check --ucx=tcp
  [[ $output == *"cannot load NVIDIA's driver library"*"[gpu-driver-unusable]"*"has no module libuct_cuda.so [ucx-cuda-missing]"* ]]
  slots check --ucx=tcp --gpus=off
  [ "$status" = 0 ]
}

@test "the check leaves nothing in /dev/shm" {
  node mount -t tmpfs shm /dev/shm
  variables=(UCX_TLS=all)
  slots check --ucx=tcp
  [ "$status" = 0 ]
  [ -z "$(node ls /dev/shm)" ]
}

@test "each step towards an EFA that libibverbs lists and cannot open has its finding" {
  node "$doubles/efa-node.sh" --type "" 1
  slots check --ucx=efa
  [ "$status" = 1 ]
  [[ $output == *"rail rdmap145s0:1: libibverbs cannot open the device: "*"[verbs-open-failed]"* ]]
  node mount -t tmpfs -o mode=755 none /etc/libibverbs.d
  slots check --ucx=efa
  [[ $output == *"its provider 'efa' is missing"*"[verbs-provider-missing]"* ]]
  node chmod 600 /dev/infiniband/uverbs0
  slots check --ucx=efa
  [[ $output == *"(Permission denied), so UCX would fall back to TCP [verbs-node-unusable]"* ]]
}

@test "all 32 EFAs of a p5 pass, and one that does not open is named among them" {
  made_up_devices --type p5.48xlarge 32
  slots check --ucx=efa --json
  is_sound='[.ok, (.rails | length), .ucx.version, (.findings | length)] == [true, 32, "1.22.0", 0]'
  jq -e "$is_sound" <<< "$output"
  put "$wire/broken.${HOSTNAME:0:6}.20" 5
  slots check --ucx=efa
  sole_error verbs-open-failed
  [[ $output == *"rail rdmap485s0:1: "* ]]
}

@test "GPUDirect by dma-buf is judged for each rail, and needs the GPU's driver to export one" {
  made_up_devices --infiniband --gpus 1 11
  variables+=("UCX_TLS=ib,tcp,cuda_copy")
  put "$wire/dmabuf.1" 1
  slots check --ucx=ib --rails=mlx5_1:1
  [ "$status" = 0 ]
  [[ $output != *gpudirect-missing* ]]
  slots check --ucx=ib --rails=mlx5_1:1+mlx5_10:1
  [ "$status" = 0 ]
  [[ $output == *": rail mlx5_10:1: GPUDirect does not work"*"[gpudirect-missing]"*nvidia_peermem* ]]
  sound=("${variables[@]}")
  for fault in DOUBLE_NO_DMA_BUF=1 UCX_CUDA_COPY_DMABUF=n UCX_IB_GPU_DIRECT_RDMA=n; do
    variables=("${sound[@]}" "$fault")
    slots check --ucx=ib --rails=mlx5_1:1
    [[ $output == *": rail mlx5_1:1: GPUDirect does not work"* ]]
  done
}

@test "a soft memlock limit is raised, and a hard one is named" {
  node "$doubles/efa-node.sh" --type "" 1
  variables=(prlimit --memlock=32768:65536)
  slots check --ucx=efa
  [[ $output == *"the memlock limit is 64 KiB, too little for RDMA [memlock-low]"*LimitMEMLOCK* ]]
}

@test "the memlock limit binds the root of a container" {
  node "$doubles/efa-node.sh" --type "" 1
  run -1 node prlimit --memlock=65536 setpriv --bounding-set -ipc_lock /mnt/bin/presto-slots check --ucx=efa
  [[ $output == *"error: the memlock limit is 64 KiB, too little for RDMA [memlock-low]"* ]]
}

@test "a probe that crashes or hangs inside UCX gives a finding that says where" {
  node mkdir -m 755 /run/faulty
  variables=(LD_LIBRARY_PATH=/run/faulty)
  faulty_ucx 'raise(SIGSEGV)'
  slots check --ucx=tcp
  sole_error probe-crashed
  [[ $output == *"was killed by signal 11 (Segmentation fault) while loading UCX"* ]]
  faulty_ucx 'pause()'
  slots check --ucx=tcp --timeout=2
  sole_error probe-hung
  [[ $output == *"hung while loading UCX, and was stopped after 2 s"*--presto-timeout* ]]
  run ! pgrep --ns "$holder" --nslist mnt presto-probe
}

@test "a probe that is of another release or cannot run is named" {
  script_probe garbled
  slots check --ucx=tcp
  sole_error probe-garbled
  node mount -t tmpfs -o mode=755 none /mnt/libexec
  slots check --ucx=tcp
  sole_error probe-cannot-run
}
