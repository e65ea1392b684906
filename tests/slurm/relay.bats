#!/usr/bin/env bats
# rig: NODES=2
# shellcheck disable=SC2016 # single quotes are for the task's shell
# The port on which srun listens for the nodes' agents.

load cluster

step=(-N2 --presto-workers=2 --presto-ucx=tcp)
agent=$PREFIX/libexec/spank-presto/presto-agent

teardown() {
  nft delete table inet wall 2> /dev/null || true
  on-node n2 umount -lq "$agent" || true
  cluster_teardown
}

# port_range FIRST-LAST: for this test's srun.
port_range() {
  { cat "$SLURM_CONF" && echo "SrunPortRange=$1"; } > "$CLUSTER/port-range.conf"
  export SLURM_CONF=$CLUSTER/port-range.conf
}

# Of srun's listeners only ours takes IPv6 too.
relay_port() { ss -Hltn6 'sport >= 60001' | grep -oP ':\K600\d\d'; }

# firewall MATCH: the login node refuses new connections that match, but for slurmctld's.
firewall() {
  nft "add table inet wall; add chain inet wall nodes { type filter hook input priority 0; }
    add rule inet wall nodes tcp flags == syn tcp dport != 6817 $1 reject with tcp reset"
}

@test "a step runs where a firewall admits only SrunPortRange, and its secret reaches no worker" {
  port_range 60001-60010
  firewall 'tcp dport != 60001-60010'
  workers "${step[@]}"
  is "$output$(seen PRESTO_WORKER_ID) $(cat task-* | grep -c SLURM_PRESTO)" "0 1 2 3 0"
}

@test "callers without the secret are dropped, and the step goes on" {
  port_range 60001-60010
  in_background as-user srun "${step[@]}" sh -c 'echo started; until [ -e go ]; do sleep 0.1; done' > log 2>&1
  srun=$!
  eventually grep -q started log
  port=$(relay_port)
  # A wrong secret, and then the first node's greeting and failure; a message that is too long.
  frames='my @all = (["0" x 32], [qw(greet 0 0 n1 2 n1)]); print pack("N/a", pack("(N/a)*", @$_)) for @all'
  { perl -e "$frames" && sleep 20; } 3>&- 4>&- | { timeout 10 socat -t 0 - "TCP:127.0.0.1:$port" && touch dropped-1; } &
  { echo GET / HTTP/1.0 && sleep 20; } 3>&- 4>&- | { timeout 10 socat -t 0 - "TCP:127.0.0.1:$port" && touch dropped-2; } &
  eventually test -e dropped-1 -a -e dropped-2
  touch go
  wait "$srun"
  is "$(grep -c presto: log) $(grep -c started log)" "0 4"
}

@test "nodes that cannot reach srun's port say so once" {
  port_range 60001-60010
  # A node asks its daemon before its agents call, which gives the time to close the port.
  mapfile -t daemons < <(cat "$CLUSTER"/n?.service)
  kill -STOP "${daemons[@]}"
  in_background as-user srun "${step[@]}" touch worker-ran > log 2>&1
  srun=$!
  eventually relay_port
  firewall "tcp dport $(relay_port)"
  kill -CONT "${daemons[@]}"
  wait "$srun" || status=$?
  [[ $status != 0 && ! -e worker-ran ]]
  output=$(< log)
  is "$(lines_with '[srun-unreachable]')" 1
  [[ $output != *plugin-absent* && $output == *"Connection refused"* ]]
}

@test "a standard error that nobody reads holds up no launch" {
  mkfifo unread
  exec 7<> unread
  dd if=/dev/zero of=unread bs=4096 count=100 oflag=nonblock 2> /dev/null || true
  in_background as-user srun "${step[@]}" --presto-verbose touch worker-ran 2> unread
  srun=$!
  eventually test -e worker-ran
  in_background cat unread > log
  exec 7<&-
  wait "$srun"
  eventually grep -aq n2 log
}

@test "a node whose agent cannot run is named" {
  on-node n2 mount --bind "$SLURM_CONF" "$agent"
  refused agent-cannot-run "${step[@]}"
  [[ $output == *"n2: cannot run $agent: Permission denied"* ]]
}

@test "srun --async is refused" {
  srun --help | grep -q -e --async || skip "this Slurm has no --async"
  user salloc -Q -N2 srun --async "${step[@]}" true
  [[ $status != 0 && $output == *"--async"*"[option-conflict]"* ]]
}
