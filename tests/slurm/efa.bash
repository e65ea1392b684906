# shellcheck shell=bash
# Made-up EFAs and GPUs for the nodes of tests/rigs/slurm-nodes.sh, over which real UCX 1.22 and the real probe
# run srd. For .bats files (`load efa`), demos and benchmarks, as root inside the rig. It needs the build's
# target `doubles`, and conda-forge's UCX in $PRESTO_CONDA_UCX.
#
#   setup_file() { need_conda_ucx; g7e_nodes n1 n2; }
#
# From then on every command of the caller's, and so every worker, loads that UCX and the doubles. GPU workers
# also need the rig's GPUS=8. The head of tests/doubles/efa/wire.hpp lists the switches for faults, and
# DOUBLE_MEMLOCK_MB in a job's environment gives it a memlock limit.

efa_node_script=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../doubles/efa-node.sh
export WIRE=$CLUSTER/wire EFA_UCX=$CLUSTER/ucx

has_conda_ucx() { [[ -n ${PRESTO_CONDA_UCX:-} && -e $PRESTO_CONDA_UCX/bin/ucx_info ]]; }

# For bats.
need_conda_ucx() { has_conda_ucx || skip "UCX 1.22 comes from conda-forge, and micromamba is not installed"; }

# UCX's libraries are copied, since their run path would lead to the real libibverbs.
use_doubles() {
  if [ ! -e "$EFA_UCX" ]; then
    mkdir -m 777 "$WIRE" "$WIRE/qp"
    mkdir -p "$EFA_UCX"/{bin,lib/ucx}
    cp -a "$PRESTO_CONDA_UCX"/lib/libuc[mpst].so* "$PREFIX"/tests/doubles/* "$EFA_UCX/lib"
    cp -a "$PRESTO_CONDA_UCX"/lib/ucx/libuct_{ib,ib_efa,cma,cuda}.so* "$EFA_UCX/lib/ucx"
    cp "$PRESTO_CONDA_UCX"/bin/{ucx_info,io_demo} "$EFA_UCX/bin"
    cp -L "$PRESTO_CONDA_UCX/lib/libstdc++.so.6" "$EFA_UCX/bin" # for io_demo alone
    chmod -R a+rX "$EFA_UCX"
  fi
  export LD_LIBRARY_PATH=$EFA_UCX/lib LD_PRELOAD=$EFA_UCX/lib/preload.so UCX_MODULE_DIR=$EFA_UCX/lib/ucx
  # UCX's hooks miss the made-up GPU's allocations, and its cache would then take them for host memory.
  export UCX_MEMTYPE_CACHE=n
}

# add_devices nK ARGUMENT...: the arguments are efa-node.sh's. The counters move to $WIRE, where peers add to them.
add_devices() {
  use_doubles
  on-node "$1" "$efa_node_script" "${@:2}"
  # shellcheck disable=SC2016 # for the node's shell
  on-node "$1" bash -ec 'shopt -s nullglob
    # UCX tells machines apart by it.
    if [ ! -e "$WIRE/qp/boot_id.$HOSTNAME" ]; then
      install -m 444 /proc/sys/kernel/random/uuid "$WIRE/qp/boot_id.$HOSTNAME"
      mount --bind "$WIRE/qp/boot_id.$HOSTNAME" /proc/sys/kernel/random/boot_id
    fi
    for device in /sys/class/infiniband/*; do
      shared=$WIRE/$HOSTNAME.${device##*/}
      rm -rf "$shared"
      mv "$device/ports/1/hw_counters" "$shared"
      chmod 666 "$shared"/*
      ln -s "$shared" "$device/ports/1/hw_counters"
    done'
}

# efa_node nK ARGUMENT...: the same, and the node's daemon learns of them.
efa_node() {
  add_devices "$@"
  start-daemon "$1"
}

# g7e_nodes nK...: 4 EFAs each. p5_nodes nK...: 32 each.
g7e_nodes() { for node; do efa_node "$node" --gpus "${GPUS:-0}" 4; done; }
p5_nodes() { for node; do efa_node "$node" --type p5.48xlarge --gpus "${GPUS:-0}" 32; done; }

# infiniband_nodes nK...: the rails mlx5_0 and mlx5_1, with the IPoIB interfaces ib0 in 198.51.100.0/24 and ib1
# in 203.0.113.0/24. The doubles have no rc, so jobs need UCX_TLS=ib,tcp.
infiniband_nodes() {
  local node rail subnets=(198.51.100 203.0.113)
  [ -n "$(ip -o link show type bridge | sed -n '/ ipoib:/p')" ] || ip link add ipoib up type bridge
  for node; do
    add_devices "$node" --infiniband --gpus "${GPUS:-0}" 2
    for rail in 0 1; do
      ip link add "${node}ib$rail" up master ipoib type veth peer name "ib$rail" netns "$(< "$CLUSTER/$node.holder")"
      on-node "$node" sh -ec "
        ip addr add ${subnets[rail]}.$((10 + ${node#n}))/24 dev ib$rail; ip link set ib$rail up
        mkdir -p /sys/class/infiniband/mlx5_$rail/device/net/ib$rail
        echo 0 > /sys/class/infiniband/mlx5_$rail/device/net/ib$rail/dev_port"
    done
    start-daemon "$node"
  done
}

# loaded_modules nK [MODULE...]: these, such as efa_nv_peermem, are all the kernel modules that the node shows.
loaded_modules() {
  # shellcheck disable=SC2016 # for the node's shell
  on-node "$1" sh -ec 'mount -t tmpfs -o mode=755 made-up /sys/module
    for module; do mkdir "/sys/module/$module"; echo 1 > "/sys/module/$module/version"; done' sh "${@:2}"
}

# nvlink_nodes DOMAIN nK...: their GPUs join that multi-node NVLink domain, and jobs get an IMEX channel.
nvlink_nodes() {
  local node
  for node in "${@:2}"; do
    wire_switch "domain.$node" "$1"
    on-node "$node" install -D -m 666 /dev/null /dev/nvidia-caps-imex-channels/channel0
  done
}

# wire_switch NAME NUMBER: for processes that start from now on.
wire_switch() { install -m 644 /dev/stdin "$WIRE/$1" <<< "$2"; }

# log_calls nK: starts $WIRE/calls.nK afresh. device_opens nK: how many it has logged.
log_calls() { install -m 666 /dev/null "$WIRE/calls.$1"; }
device_opens() { grep -cx open "$WIRE/calls.$1" || true; }

# Takes away every switch and log, and sets the counters to 0.
reset_wire() {
  find "$WIRE" -maxdepth 1 -type f -delete
  tee "$WIRE"/n*/[rt]x_* <<< 0 > /dev/null
}

# received_mib [nK[.DEVICE]]: what those devices, or all, have received.
received_mib() { cat "$WIRE/${1:-n}"*/rx_bytes | awk '{ bytes += $1 } END { print int(bytes / 1048576) }'; }
