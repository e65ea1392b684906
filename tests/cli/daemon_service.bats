#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031 # node.bash and `run` set variables
# Starting, stopping and reloading presto-helperd.

load daemon

@test "as root and with no arguments it makes its folder and serves" {
  node rmdir /run/spank-presto
  launch_daemon "${as_root[@]}" sh -c 'umask 077; exec /mnt/sbin/presto-helperd'
  [ "$(lease 1 5001 2)" = "10000 10010" ]
  run -0 "${as_alice[@]}" /mnt/bin/presto-slots status
  [ -z "$(node ss -Hltun)" ]
}

@test "SIGTERM ends it with status 0 and removes its sockets" {
  start_daemon
  kill -TERM "$daemon"
  wait "$daemon"
  [ -z "$(node find /run/spank-presto -type s)" ]
  fails_with daemon-down lease 1 5001 1
}

@test "a second daemon is refused, even if the first one's lock file is gone" {
  start_daemon
  fails_with daemon-running "${as_service[@]}" /mnt/sbin/presto-helperd
  node rm /run/spank-presto/helperd.lock
  fails_with daemon-running node /mnt/sbin/presto-helperd
  [ "$(lease 1 5001 1)" = 10000 ]
}

@test "the service user takes over from a daemon that root ran, leases included" {
  launch_daemon "${as_root[@]}" /mnt/sbin/presto-helperd
  hold 1 5001 1
  end "$daemon"
  start_daemon
  [ "$(lease 2 5001 1)" = 10010 ]
}

@test "what keeps it from starting is named" {
  fails_with daemon-folder-unusable "${as_alice[@]}" /mnt/sbin/presto-helperd
  fails_with daemon-limit-low node prlimit --nofile=32:32 /mnt/sbin/presto-helperd
  fails_with config-unreadable node /mnt/sbin/presto-helperd --config /run/absent.toml
  configure 'first_port = 20000'
  fails_with socket-invalid node /mnt/sbin/presto-helperd --socket /run/helperd.toml
  [ "$(node cat /run/helperd.toml)" = 'first_port = 20000' ]
  fails_with socket-invalid node /mnt/sbin/presto-helperd --socket "/run/$(printf 'x%.0s' {1..200})"
  run -2 node /mnt/sbin/presto-helperd --daemonize
  [[ $output == *"[option-invalid]"* ]]
}

@test "--check-config tells a good file from a bad one" {
  configure 'first_port = 20000'
  run -0 node /mnt/sbin/presto-helperd --check-config --config /run/helperd.toml
  [ "$output" = "/run/helperd.toml is valid" ]
  configure '' 'frist_port = 20000'
  fails_with config-invalid node /mnt/sbin/presto-helperd --check-config --config /run/helperd.toml
  [[ $output == *"/run/helperd.toml, line 2: unknown key 'frist_port'"*"Did you mean first_port?" ]]
}

@test "--check-config fails on a file that only root can read, and warns of a draft in a private folder" {
  node install -D -m 600 /dev/null /run/private/helperd.toml
  fails_with config-unreadable node /mnt/sbin/presto-helperd --check-config --config /run/private/helperd.toml
  node chmod 644 /run/private/helperd.toml
  node chmod 700 /run/private
  run -0 node /mnt/sbin/presto-helperd --check-config --config /run/private/helperd.toml
  [[ $output == *"warning: "*"Run chmod o+x /run/private."*" is valid" ]]
}

@test "a relative --config is given to clients as an absolute path" {
  configure 'first_port = 20000'
  launch_daemon "${as_service[@]}" env -C /run /mnt/sbin/presto-helperd --config helperd.toml
  status_is .daemon.config '"/run/helperd.toml"'
}

@test "a reload takes a good config, and keeps the old one in place of a bad one" {
  configure 'first_port = 20000'
  start_daemon --config /run/helperd.toml
  hold 1 5001 1
  configure 'first_port = "high"'
  kill -HUP "$daemon"
  [ "$(lease 2 5001 1)" = 20010 ]
  run -0 node /mnt/bin/presto-slots status
  [[ $output == *"line 1: first_port must be a whole number, not text [config-rejected]"* ]]

  configure 'first_port = 21000'
  kill -HUP "$daemon"
  [ "$(lease 2 5001 1)" = 21000 ]
  status_is '[.findings, .leases[].http_ports]' '[[],[20000]]'
}

@test "systemd hears when it is ready, reloading and stopping" {
  background "${as_root[@]}" socat -u UNIX-RECV:/run/notify,mode=666 -
  local heard=$printed
  eventually node test -S /run/notify
  NOTIFY_SOCKET=/run/notify start_daemon
  kill -HUP "$daemon"
  eventually grep -q '[0-9]READY=1' "$heard"
  kill -TERM "$daemon"
  eventually grep -q STOPPING "$heard"
  [[ $(< "$heard") == READY=1RELOADING=1$'\n'MONOTONIC_USEC=*READY=1STOPPING=1 ]]
}

@test "a reload brings back a run folder that was removed" {
  launch_daemon "${as_root[@]}" /mnt/sbin/presto-helperd
  hold 1 5001 1
  node rm -r /run/spank-presto
  kill -HUP "$daemon"
  eventually node test -S "$socket"
  [ "$(lease 2 5001 1)" = 10010 ]
}

@test "a log that nobody reads does not stop it" {
  node mkfifo -m 666 /run/log
  background "${as_service[@]}" sh -c 'exec /mnt/sbin/presto-helperd 2<> /run/log'
  eventually node test -S "$socket"
  run -1 node dd if=/dev/zero of=/run/log oflag=nonblock bs=4096
  [ "$(lease 1 5001 1)" = 10000 ]
}

@test "it and its probe make only the system calls that the unit allows" {
  command -v systemd-analyze > /dev/null || skip "systemd is not installed"
  calls_in() {
    local name
    for name in $(systemd-analyze syscall-filter "$1" 2> /dev/null | awk '/^ / && $1 != "#" { print $1 }'); do
      if [[ $name == @* ]]; then calls_in "$name"; else echo "$name"; fi
    done
  }
  become_efa_node 1
  launch_daemon "${as_service[@]}" strace -D -f -qq -o /run/spank-presto/calls /mnt/sbin/presto-helperd
  lease 1 5001 1
  run -1 node /mnt/bin/presto-slots status --recheck
  kill -TERM "$daemon"
  eventually node grep -q "^$daemon *exit_group" /run/spank-presto/calls
  made=$(node sed -n 's/^[0-9]* *\([a-z_0-9]*\)(.*/\1/p' /run/spank-presto/calls | sort -u)
  grep -x sendmsg <<< "$made"
  [ "$(grep -Fvx -f <(calls_in @system-service | grep -Fvx -f <(calls_in @privileged)) <<< "$made")" = "" ]
}
