#!/usr/bin/env bats
# presto-slots fabric over real UCX and TCP, between two network namespaces.
# shellcheck disable=SC2154 # probe.bash and node.bash set variables

load probe

# The node is 192.0.2.11. This makes the other end of its cable a host, 192.0.2.12.
make_other_host() {
  background "${as_root[@]}" unshare --mount --net --uts sleep infinity
  eventually grep -qx sleep "/proc/$!/comm"
  other_pid=$!
  other=(nsenter --target "$other_pid" --mount --net --uts)
  node ip link set peer0 netns "$other_pid"
  "${other[@]}" sh -ec 'hostname other; mount -t sysfs sysfs /sys; ip link set lo up; ip link set peer0 up
    ip addr add 192.0.2.12/24 dev peer0; ip route add default via 192.0.2.1'
  eventually node grep -qx up /sys/class/net/eth0/operstate
  eventually "${other[@]}" grep -qx up /sys/class/net/peer0/operstate
}

# other_waits OPTION...: its output goes to the file $printed.
other_waits() {
  background "${other[@]}" setpriv --reuid 5002 --regid 5002 --clear-groups \
    env "${variables[@]}" /mnt/bin/presto-slots fabric --megabytes=16 "$@"
  waiter=$!
}

# firewall RULE: for what comes into the other host.
firewall() {
  "${other[@]}" nft "add table ip test; add chain ip test input { type filter hook input priority 0; };
    add rule ip test input $1"
}

@test "two hosts prove their rail and report its bandwidth" {
  make_other_host
  other_waits --ucx=tcp
  slots fabric --ucx=tcp --json 192.0.2.12
  [ "$status" = 0 ]
  [ "$(jq -c '[.ok, .fabric, (.rails[] | .rail, .arrived, .received_gbps > 0), .findings[].code]' <<< "$output")" = \
    '[true,"tcp","eth0",true,true]' ]
  wait "$waiter"
  grep -E '^peer0 +[0-9.]+ Gb/s' "$printed"
  grep -x 'ok: TCP carried the payload both ways on 1 rail' "$printed"
}

@test "the same build proves the rail with UCX 1.22" {
  use_conda_ucx
  make_other_host
  other_waits --port=7000
  slots fabric --port=7000 --megabytes=1 192.0.2.12
  [ "$status" = 0 ]
  wait "$waiter"
}

@test "the probe of a slot leaves UCX's CUDA module alone" {
  use_conda_ucx
  node install -m 666 /dev/null /run/loads
  node cc -shared -fPIC -o /run/cuda.so -include fcntl.h -include unistd.h -x c - <<< \
    '__attribute__((constructor)) void start(void) { write(open("/run/loads", O_WRONLY | O_APPEND), "x", 1); }'
  node chmod 755 /run/cuda.so
  node mount --bind /run/cuda.so /run/conda/lib/ucx/libuct_cuda.so.0.0.0
  variables+=(UCX_MODULES=all)
  background "${as_alice[@]}" env "${variables[@]}" /mnt/bin/presto-slots fabric --ucx=tcp --megabytes=1
  slots fabric --ucx=tcp --megabytes=1 127.0.0.1
  [ "$status" = 0 ]
  [ "$(node cat /run/loads)" = xx ] # by the two ends' node checks alone
}

@test "two ends on one host draw a warning" {
  background "${as_alice[@]}" /mnt/bin/presto-slots fabric --ucx=tcp --megabytes=1
  slots fabric --ucx=tcp --megabytes=1 127.0.0.1
  [ "$status" = 0 ]
  [[ $output == *"warning: both ends are on this host"*"[fabric-same-host]"* ]]
}

@test "two hosts prove both of their rails" {
  make_other_host
  node sh -ec 'ip link add link eth0 name eth1 up type macvlan mode bridge; ip addr add 198.51.100.11/24 dev eth1'
  "${other[@]}" sh -ec 'ip link add link peer0 name peer1 up type macvlan mode bridge
    ip addr add 198.51.100.12/24 dev peer1'
  other_waits --ucx=tcp --rails=peer0,peer1
  slots fabric --ucx=tcp --rails=eth0,eth1 --megabytes=2 --json 192.0.2.12
  [ "$status" = 0 ]
  [ "$(jq -c '[.rails[] | select(.arrived).rail]' <<< "$output")" = '["eth0","eth1"]' ]
  wait "$waiter"
}

@test "a TCP card that UCX leaves unused is not called proven" {
  make_other_host
  node sh -ec 'ip link add eth1 up type veth peer name nowhere; ip link set nowhere up; ip addr add 192.0.2.21/24 dev eth1'
  other_waits --ucx=tcp
  slots fabric --ucx=tcp --rails=eth0+eth1 --workers=1 --megabytes=2 192.0.2.12
  [[ $status = 0 && $output == *"rail eth1 is not proven"*"[rail-idle]"* && $output == *"on 1 rail"* ]]
  wait "$waiter"
}

@test "a firewall that lets only the meeting through is named, on both hosts" {
  make_other_host
  firewall 'tcp flags syn / syn,ack tcp dport != 9988 reject with tcp reset'
  other_waits --timeout=5
  slots fabric --timeout=5 192.0.2.12
  sole_error fabric-control-failed
  [[ $output == *"TCP does not get through "*"Connection refused"* ]]
  wait "$waiter" || [ $? = 1 ]
  grep -F 'presto: error: ' "$printed"
}

@test "a path that carries small packets and loses large ones is found out" {
  make_other_host
  firewall 'ip length gt 1400 drop'
  other_waits --timeout=6
  slots fabric --timeout=6 192.0.2.12
  [ "$status" = 1 ]
  wait "$waiter" || [ $? = 1 ]
  grep -E 'small messages get through from .* to other, and large ones do not.*\[fabric-transfer-stalled\]' "$printed"
  grep -F MTU "$printed"
}

@test "where UCX does not start on one host, that host says so and the other points to it" {
  make_other_host
  UCX_TCP_PORT_RANGE=1-1 other_waits --ucx=tcp --timeout=6
  slots fabric --ucx=tcp --timeout=6 192.0.2.12
  sole_error fabric-peer-failed
  wait "$waiter" || [ $? = 1 ]
  grep -F '[fabric-setup-failed]' "$printed"
}

@test "a host that is left alone gives up at its deadline" {
  slots fabric --timeout=2 127.0.0.1
  sole_error fabric-no-peer
  [[ $output == *"cannot reach 127.0.0.1 on port 9988 within 2 s: Connection refused"* ]]
  slots fabric --timeout=2
  sole_error fabric-no-peer
}

@test "bad usage exits 2" {
  for words in --ucx=off --megabytes=0 --port=65536 "192.0.2.12 192.0.2.13"; do
    # shellcheck disable=SC2086 # one or two words
    slots fabric $words
    [ "$status" = 2 ]
  done
}
