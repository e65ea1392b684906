#!/usr/bin/env bats
# The port guard: who can connect to a step's listeners, and what is left when its parts die.
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster

setup_file() {
  echo "other:x:4244:4244::/tmp:/bin/bash" >> /etc/passwd
  echo other:x:4244: >> /etc/group
}

# answers USER HOST ADDRESS: whether a server there greets this user, who connects from HOST.
answers() {
  local enter=()
  [ "$2" = login ] || enter=(on-node "$2")
  [ "$("${enter[@]}" setpriv --reuid "$1" --regid "$1" --clear-groups \
    socat -u "TCP:$3,connect-timeout=${patience:-20}" - 2> /dev/null)" = hello ]
}

is_shut() { ! patience=0.3 answers "$@"; }

# serve USER PORT SRUN_OPTION...: a step whose tasks greet whoever connects, in IPv4 and IPv6.
serve() {
  in_background setpriv --reuid "$1" --regid "$1" --clear-groups srun --overlap -N2 -w 'n[1-2]' "${@:3}" \
    socat "TCP6-LISTEN:$2,ipv6only=0,reuseaddr,fork" 'SYSTEM:echo hello'
  eventually listens n1 "$2"
  eventually listens n2 "$2"
}

no_rules() { [ -z "$(on-node "$1" nft list ruleset)" ]; }

@test "only the step's user connects, and only from a node of a guarded step, in IPv4 and IPv6" {
  for k in 1 2; do on-node n$k ip addr add "2001:db8::$k/64" dev eth0 nodad; done
  serve tester 7000 --presto-guard
  for address in n1:7000 '[2001:db8::1]:7000'; do
    answers tester n2 "$address"
    is_shut other n2 "$address"
  done
  answers tester n1 127.0.0.1:7000
  is_shut other n1 127.0.0.1:7000
  is_shut other n1 '[::1]:7000'
  is_shut other login n1:7000
  is_shut root n3 n1:7000
  scancel --user tester
  eventually no_rules n1
  eventually no_rules n2
  for k in 1 2; do on-node n$k ip addr del "2001:db8::$k/64" dev eth0; done
}

@test "two users' steps and two of one user share the nodes, and a step that did not ask stays open" {
  serve tester 7000 --presto-guard
  first=$(squeue -h -o %i)
  serve tester 7001 --presto-guard
  serve other 7002 --presto-guard
  serve tester 7003
  answers other n2 n1:7002
  is_shut tester n2 n1:7002
  is_shut other n2 n1:7001
  answers other login n1:7003
  answers tester n2 n1:7003
  scancel "$first"
  eventually eval '! listens n1 7000'
  answers tester n2 n1:7001
  # The port is anybody's again, although guards still run.
  in_background on-node n1 socat TCP4-LISTEN:7000,reuseaddr,fork 'SYSTEM:echo hello'
  eventually answers other login n1:7000
  scancel --user other
}

@test "workers prove their fabric and exchange data under the guard, on UCX's own ports too" {
  user srun -N2 --presto-guard --presto-workers=2 --presto-ucx=tcp --presto-dir=run "$PREFIX/tests/ucx-worker" exchange run
  is "$status" 0
  [ -s run/proof.json ]
}

@test "when slurmstepd, the daemon or the guard is killed, no port opens and no rule is left" {
  in_background as-user srun -N2 -w 'n[1-2]' --presto-guard --presto-workers=1 --presto-ucx=off --no-kill \
    --kill-on-bad-exit=0 sh -c 'echo $PPID > $SLURMD_NODENAME.stepd
      setsid socat TCP4-LISTEN:7000,reuseaddr,fork "SYSTEM:echo hello" &
      echo $! > $SLURMD_NODENAME.server; wait'
  for node in n1 n2; do eventually listens $node 7000; done
  eventually test -s n1.server -a -s n2.server
  background+=("$(< n1.server)" "$(< n2.server)")
  stop-daemon n1
  answers tester n2 n1:7000
  kill -KILL "$(on-node n2 nft list tables | sed 's/.*_//')"
  eventually no_rules n2
  is_shut other n2 127.0.0.1:7000
  is_shut other n2 n1:7000
  kill -KILL "$(< n1.stepd)"
  eventually no_rules n1
  listens n1 7000
  is_shut other n1 127.0.0.1:7000
  is_shut other login n1:7000
}

@test "a node that cannot be guarded starts no task" {
  on-node n2 mount --bind /dev/null "${PLUGIN%/*}/presto-guard"
  user srun -w n2 -n2 --presto-guard touch ran
  on-node n2 umount "${PLUGIN%/*}/presto-guard"
  [[ $status = 1 && ! -e ran && $output == *"n2: the ports cannot be guarded: cannot run "*--open* ]]
  is "$(lines_with '[guard-unavailable]')" 1
}
