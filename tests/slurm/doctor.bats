#!/usr/bin/env bats
# `presto-slots doctor` on the nodes of a running cluster.

load cluster

# On n1. The rig's slurmd has this machine's memlock limit, which one test looks at.
doctor() {
  run on-node n1 presto-slots doctor --json
  echo "$output"
  codes=$(jq -r '[.findings[].code] - ["memlock-limited"] | join(" ")' <<< "$output")
}

result_of() { jq -r --arg name "$1" '.checks[] | select(.name == $name).result' <<< "$output"; }

teardown() {
  [ ! -e helperd.toml ] || start-daemon n1
  on-node n1 sh -c 'cd /proc/sys/net/ipv4; echo 32768 60999 > ip_local_port_range; echo > ip_local_reserved_ports'
  cluster_teardown
}

@test "a node on which steps run passes, also for an ordinary user in a job" {
  doctor
  [ "$status" = 0 ]
  [ "$codes" = "" ]
  [ "$(jq '[.checks[] | select(.name != "memlock" and .result == "ok")] | length' <<< "$output")" = 14 ]
  user srun -N1 presto-slots doctor
  [ "$status" = 0 ]
  [ "$(lines_with 'presto: ok: the daemon is of this version')" = 1 ]
}

@test "a daemon that is down is an error, except on a login node" {
  stop-daemon n1
  doctor
  [ "$status" = 1 ]
  [ "$(result_of daemon) $(result_of daemon-version) $(result_of config)" = "error skipped ok" ]
  user presto-slots doctor --login
  [ "$status" = 0 ]
}

@test "a daemon of another version is named, on the socket that plugstack.conf names" {
  cat > older << 'END'
head -n 1 | socat -t 5 - UNIX:/run/spank-presto/helperd.sock |
  sed "s/\"$(presto-slots --version | cut -d ' ' -f 2)\"/\"0.0.1\"/"
END
  in_background on-node n1 socat -t 5 "UNIX-LISTEN:$PWD/older.sock,fork" "EXEC:sh older"
  eventually test -S older.sock
  plugin_arguments "socket=$PWD/older.sock"
  doctor
  [ "$codes" = version-mismatch ]
  [[ $output == *"presto-helperd is version 0.0.1"* ]]
}

@test "the daemon's config is checked for faults, and for changes that it has not read" {
  echo 'first_port = 20000' > helperd.toml
  start-daemon n1 --config "$PWD/helperd.toml"
  doctor
  [ "$codes" = "" ]
  [[ $output == *"ports 20000-32767 are outside"* ]]
  echo 'first_port = 21000' > helperd.toml
  doctor
  [ "$codes" = config-not-loaded ]
  echo 'frist_port = 21000' > helperd.toml
  doctor
  [ "$status" = 1 ]
  [ "$(result_of config) $(result_of ports)" = "error skipped" ]
}

@test "ports in the ephemeral range are named, and the fix that is given mends it" {
  on-node n1 sh -c 'echo 30000 60000 > /proc/sys/net/ipv4/ip_local_port_range'
  doctor
  [ "$codes" = ports-ephemeral ]
  [[ $output == *"net.ipv4.ip_local_reserved_ports=30000-32767."* ]]
  on-node n1 sh -c 'echo 30000-32767 > /proc/sys/net/ipv4/ip_local_reserved_ports'
  doctor
  [ "$codes" = "" ]
}

@test "ports that srun listens on are named" {
  cp "$SLURM_CONF" slurm.conf
  echo SrunPortRange=32000-33000 >> slurm.conf
  SLURM_CONF=$PWD/slurm.conf doctor
  [ "$codes" = ports-shared-with-srun ]
  [[ $output == *"ports 32000-32767 are in SrunPortRange"* ]]
}

@test "the memlock limit is that of this node's slurmd" {
  prlimit --pid "$(< "$CLUSTER/n2.pid")" --memlock=65536
  run on-node n2 presto-slots doctor
  [[ $output == *"hard memlock limit is 64 KiB"*"[memlock-limited]"*"LimitMEMLOCK=infinity"* ]]
  run -1 on-node n2 unshare --mount sh -c \
    'mount -t tmpfs none /sys/class; mkdir -p /sys/class/infiniband/mlx5_0; presto-slots doctor'
  [[ $output == *"is 64 KiB, too little for RDMA [memlock-low]"* ]]
  doctor
  [[ $output != *"is 64 KiB"* ]]
  [ "$(result_of memlock)" != skipped ]
}
