#!/usr/bin/env bats
# A cluster is its owner's: who can use it and from where, and who can read its files.
# rig: NODE_MEMORY=16384
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster
load presto_jobs

as_other() { setpriv --reuid 4244 --regid 4244 --clear-groups "$@"; }
coordinator_answers() { [[ $("${@:2}" curl --silent --max-time "${patience:-20}" "$1/v1/cluster") == *activeWorkers* ]]; }
is_shut() { ! patience=0.3 coordinator_answers "$@"; }

# hold_cluster OPTION...: a cluster of two nodes, started on the login node, that stays until the test ends.
hold_cluster() {
  in_background as-user salloc -Q -w 'n[1-2]' --exclusive --presto-workers=1 --presto-ucx=tcp \
    presto-slots cluster run --config sbatch/config --kind cpu --dir run "$@" sh -c '
      sbatch/run-sql "SELECT 1" > rows
      srun --presto-workers=off --overlap -N1 -n1 -w n2 sbatch/run-sql "SELECT 2" >> rows
      echo "http://$PRESTO_COORDINATOR_HOST:$PRESTO_COORDINATOR_PORT" > server; sleep 300'
  eventually test -s server
  is "$(xargs < rows)" "SELECT 1 SELECT 2"
}

@test "from a login node that is not on the workers' network, the owner is served and nobody else" {
  on-node n1 ip link add rail0 type veth peer name rail0 netns "$(< "$CLUSTER/n2.holder")"
  for k in 1 2; do on-node n$k sh -ec "ip addr add 198.51.100.$k/24 dev rail0; ip link set rail0 up"; done
  for k in 1 2; do eventually on-node n$k grep -qx up /sys/class/net/rail0/operstate; done
  hold_cluster --address 198.51.100.0/24
  is "$(jq -r '.slots[].address' run/step.json | xargs)" "198.51.100.1 198.51.100.2"
  coordinator_answers "$(< server)" as-user
  user presto-slots cluster status --dir run --json
  is "$status $(jq -r .server <<< "$output")" "0 $(< server)"
  user presto-slots wait run --timeout 30
  is "$status" 0

  is_shut "$(< server)" as_other
  is_shut "$(< server)" on-node n2 setpriv --reuid 4244
  is_shut http://n1:8080 as_other
  for port in 8080 10000 10003; do
    run ! on-node n1 setpriv --reuid 4244 socat -u /dev/null "TCP:198.51.100.1:$port,connect-timeout=0.3"
    on-node n1 setpriv --reuid tester socat -u /dev/null "TCP:198.51.100.1:$port"
  done
  read -r host port secret < run/gate/address
  through_gate=(curl --silent --proxytunnel --proxy "$host:$port" http://n1:8080/v1/cluster --proxy-header)
  # Idle connections do not lock the owner out.
  in_background perl -MIO::Socket::INET -e 'push @held, IO::Socket::INET->new($ARGV[0]) for 1 .. 400; open $f, ">held"; sleep 60' "$host:$port"
  eventually test -e held
  "${through_gate[@]}" "X-Presto-Gate: $secret"
  run ! "${through_gate[@]}" "X-Presto-Gate: ${secret%?}"

  user presto-slots cluster down --dir run
  eventually no_jobs
  nothing_is_left
  on-node n1 ip link delete rail0
}

@test "status gives the owner a way into a batch job's cluster, whose files and identity are its own" {
  umask 0
  submit -w 'n[1-2]' --presto-workers=1 sbatch/cpu.sbatch --coordinator-set a.secret=made-up --set a.secret=made-up sleep 300
  eventually grep -qs 'ready: .* the coordinator is http://n1:8080,' job.log
  server=$(as-user presto-slots cluster status --dir "$run" --json | jq -r .server)
  coordinator_answers "$server" as-user
  is_shut "$server" as_other
  is "$(stat -c %a "$run"/{cluster.json,workers.log,coordinator.log,worker-1/worker.log,coordinator,gate} | xargs)" \
    "600 600 600 600 700 700"
  run ! as_other grep -rs made-up "$run"
  identity=$(grep -h ^node.environment= "$run"/{coordinator,worker-?}/etc/node.properties | sort -u)
  [[ $identity =~ ^node.environment=slurm_[0-9a-f]{12}$ ]]
  scancel "$job"
  finish
  run_job -N1 --presto-workers=1 sbatch/cpu.sbatch
  is "$status" 0
  run ! grep -x "$identity" "$run/coordinator/etc/node.properties"
  nothing_is_left
}

@test "a node that cannot be guarded refuses the start, and --open then starts a cluster for anyone" {
  on-node n2 mount --bind /dev/null "${PLUGIN%/*}/presto-guard"
  run_job -w 'n[1-2]' --presto-workers=1 sbatch/cpu.sbatch touch queried
  [[ $status = 1 && ! -e queried && $output == *"n2: the ports cannot be guarded"*"[guard-unavailable]"*--open* ]]
  hold_cluster --open
  on-node n2 umount "${PLUGIN%/*}/presto-guard"
  is "$(< server)" http://n1:8080
  coordinator_answers http://n1:8080 as_other
}

@test "a server does not start unguarded where the plugin has not acted" {
  user env PRESTO_GUARDED=1 "$PREFIX/libexec/spank-presto/presto-start" coordinator touch started
  [[ $status = 1 && ! -e started && $output == *"the plugin did not act on this node [guard-unavailable]"*--open* ]]
}

@test "a firewall between the login node and the gate is named before any server starts" {
  on-node n1 nft 'table inet wall { chain in { type filter hook input priority 0; tcp dport 32767 reject; }; }'
  user salloc -Q -w n1 --presto-workers=1 presto-slots cluster run --config sbatch/config --kind cpu --dir run
  on-node n1 nft delete table inet wall
  [[ $status = 1 && $output == *"port 32767 of n1"*"[gate-unreachable]"* && ! -e run/workers.log ]]
  nothing_is_left
}

@test "a folder that has something of the user's under a cluster's name is refused, and stays as it is" {
  names=(coordinator/results.csv coordinator.log workers.log ended/notes gate/notes)
  for name in "${names[@]}"; do
    as-user sh -c 'mkdir -p "$(dirname "$1")"; echo mine > "$1"' sh "in-${name%/*}/$name"
  done
  user salloc -Q -N1 --presto-workers=1 sh -c \
    'for folder in in-*; do presto-slots cluster run --config sbatch/config --kind cpu --dir $folder; done'
  is "$(lines_with '[run-folder-in-use]')" ${#names[@]}
  is "$(grep -rh '' in-* | xargs)" "mine mine mine mine mine"
}
