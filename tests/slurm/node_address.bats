#!/usr/bin/env bats
# rig: NODES=2
# Nodes whose default route leaves by a public interface, while Slurm is on eth0.

load cluster

setup_file() {
  for k in 1 2; do
    on-node n$k sh -ec "ip link add pub0 up type veth peer name far; ip link set far up
      ip addr add 203.0.113.1$k/24 dev pub0; ip route replace default via 203.0.113.1"
  done
}

# shellcheck disable=SC2016 # for the workers' shell
tell=(sh -c 'echo "$PRESTO_INTERNAL_ADDRESS $UCX_NET_DEVICES"')
on_eth0=$'192.0.2.11 eth0\n192.0.2.12 eth0'

@test "workers have the address on Slurm's network, under the plugin and under exec" {
  user srun -N2 --presto-workers=1 --presto-ucx=tcp "${tell[@]}"
  [ "$(sort <<< "$output")" = "$on_eth0" ]
  user srun -N2 presto-slots exec --ucx tcp -- "${tell[@]}"
  [ "$(sort <<< "$output")" = "$on_eth0" ]
  [[ $(on-node n1 presto-slots status) == *"192.0.2.11 through eth0: the node's address in slurm.conf"* ]]
}

@test "a daemon that finds no slurm.conf leaves it to srun's address, also where srun runs on a node" {
  configured=(n1 n2)
  for node in "${configured[@]}"; do
    on-node "$node" hostname "unlisted-$node"
    SLURM_CONF=/nonexistent start-daemon "$node"
  done
  [[ $(on-node n1 presto-slots status) == *"203.0.113.11 through pub0"* ]]
  user srun -N2 --presto-workers=1 --presto-ucx=tcp "${tell[@]}"
  [ "$(sort <<< "$output")" = "$on_eth0" ]
  for node in "${configured[@]}"; do on-node "$node" hostname "$node"; done
  user sbatch -N2 --wait -o out --wrap "srun --presto-workers=1 --presto-ucx=tcp ${tell[*]@Q}"
  [ "$(sort out)" = "$on_eth0" ]
}
