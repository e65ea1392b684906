#!/usr/bin/env bats
# shellcheck disable=SC2154 # node.bash and `run` set variables
# What steps have blamed on a node: the limits of the daemon's history.

load daemon

# blame UID COUNT SEVERITY CODE MESSAGE
blame() {
  local request
  request=$(jq -cn '{protocol: 1, blame: {job_id: 7, step_id: 0, finding: $ARGS.named}}' --arg severity "$3" --arg code "$4" --arg message "$5")
  # shellcheck disable=SC2016 # for the user's shell
  node setpriv --reuid "$1" sh -c 'for _ in $(seq "$0"); do printf "%s\n" "$1" | socat - "UNIX:$2"; done' "$2" "$request" "$socket"
}

@test "the history is bounded, keeps each user's word, and holds only plain text and known codes" {
  jq -n '[{time: 1, code: "rail-silent", severity: "error", user_id: 5002}, {time: 2, code: "rail-lost", severity: "error", user_id: 5001},
    (range(198) | {time: 3, code: "link-slow", severity: "warning", user_id: 5001})]' |
    node install -m 600 -o "$service_uid" /dev/stdin /run/spank-presto/history.json
  start_daemon
  blame 5001 32 warning port-unstable $'a\nb\e'
  status_is '.history | [length, .[0].code, .[1].code, .[-1].message]' '[200,"rail-silent","rail-lost","a?b?"]'
  status_is '[.history[] | select(.code == "port-unstable")] | length' 30
  [[ $(blame 5002 1 error made-up text) == *request-invalid* ]]
  run -0 node /mnt/bin/presto-slots status
  [[ $output == *"--json has 190 more."* ]]
}

@test "a damaged history does not keep the daemon from starting" {
  node install -m 600 -o "$service_uid" /dev/stdin /run/spank-presto/history.json <<< '[{"time": "'
  start_daemon
  blame 5001 1 error rail-silent seen
  status_is '[.history[].code]' '["rail-silent"]'
}
