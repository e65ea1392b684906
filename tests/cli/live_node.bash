# shellcheck shell=bash
# For presto-slots plan on a node whose interfaces are real and whose cards are made up.
# shellcheck disable=SC2154 # node.bash sets variables

setup() {
  unset "${!UCX_@}" "${!SLURM_@}" "${!CUDA_@}"
  make_node "$BATS_TEST_TMPDIR"
}
teardown() { end_node; }

plan() { "${as_alice[@]}" /mnt/bin/presto-slots plan "$@"; }

# gives EXPECTED JQ_FILTER [OPTION...]: the filter's results for each slot, joined by blanks.
gives() {
  local got
  got=$(plan --json "${@:3}" | jq -r "[.slots[] | $2 | tostring] | join(\" \")")
  [ "$got" = "$1" ] || { echo "${*:2} gives '$got', not '$1'"; plan "${@:3}"; return 1; }
}

# connects_as 'UCX_NET_DEVICES ADDRESS' [OPTION...]
connects_as() { gives "$1" '.env.UCX_NET_DEVICES, .address' --workers 1 "${@:2}"; }

efa_node() { node bash -s -- "$@" < "$BATS_TEST_DIRNAME/../doubles/efa-node.sh"; }

# put FILE=VALUE...
put() {
  # shellcheck disable=SC2016 # for the inner shell
  node bash -ec 'for a; do file=${a%%=*}; mkdir -p "${file%/*}"; echo "${a#*=}" > "$file"; done' put "$@"
}

# ip_batch COMMAND...
ip_batch() { printf '%s\n' "$@" | node ip -batch -; }

# Leaves /sys without cards, for `card` and `port` to fill.
bare_sysfs() {
  efa_node --type "" "$@" 0
  node mount -t tmpfs -o mode=755 made-up /sys/class/net
}

# card BUS NUMA_NODE INTERFACE...: a ConnectX with an interface on each port. Sets $card.
card() {
  local name port=0
  card=/sys/devices/pci0000:$1/0000:$1:00.0
  put "$card"/{vendor=0x15b3,device=0x1003,class=0x028000,numa_node="$2"}
  for name in "${@:3}"; do
    ip_batch "link add $name up type veth peer name far-$name" "link set far-$name up"
    put "$card/net/$name/dev_port=$((port++))" "/sys/class/net/$name/operstate=up"
    node ln -s "$card" "/sys/class/net/$name/device"
  done
}

# port DEVICE NUMBER LINK_LAYER STATE: on $card, if that is set.
port() {
  put "/sys/class/infiniband/$1"/{node_type="1: CA",ports/"$2"/{link_layer="$3",state="$4"}}
  [ -z "${card:-}" ] || node ln -sfn "$card" "/sys/class/infiniband/$1/device"
}

# Where the kernel has no bonds or VLANs, a bridge and a macvlan are tied to their lower links in the same way.
add_bond() { node ip link add "$1" up type bond 2> /dev/null || node ip link add "$1" up type bridge; }
add_vlan() {
  node ip link add "$2" up link "$1" type vlan id 7 2> /dev/null || node ip link add "$2" up link "$1" type macvlan
}
