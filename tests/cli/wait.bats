#!/usr/bin/env bats
# presto-slots wait against made-up run folders and socat listeners, in a network namespace of its own.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  unset SLURM_JOB_ID
  mkdir run pages
  unshare --net sleep 300 3>&- &
  holder=$!
  started=("$holder")
  until [ "$(< "/proc/$holder/comm")" = sleep ]; do sleep 0.01; done
  inside=(nsenter --target "$holder" --net)
  "${inside[@]}" ip link set lo up
  cat > answer << 'END'
#!/bin/sh
read -r _ path _
while read -r header && [ ${#header} -gt 1 ]; do :; done
cat "pages/$1-${path##*/}" 2> /dev/null || printf 'HTTP/1.0 404 Not Found\r\n\r\n'
END
  chmod +x answer
}

teardown() { kill "${started[@]}" 2> /dev/null || true; }

# listen PORT [SOCAT_ADDRESS]: by default an HTTP server that gives what `page` has set.
listen() {
  "${inside[@]}" socat "TCP6-LISTEN:$1,reuseaddr,fork,ipv6only=0,backlog=512" "${2:-EXEC:./answer $1}" 3>&- 2> /dev/null &
  started+=($!)
  until [ -n "$("${inside[@]}" ss -Hltn "sport = :$1")" ]; do sleep 0.01; done
}

# page PORT NAME BODY [STATUS]: the answer to /v1/NAME.
page() { printf 'HTTP/1.1 %s X\r\nContent-Length: %s\r\n\r\n%s' "${4:-200}" ${#3} "$3" > "pages/$1-$2"; }

# step WORKERS [JQ_FILTER]: prints a step.json with two workers a node, on ports 10000 and 10010.
step() {
  jq -n --argjson count "$1" '{version: 1, fabric: "tcp", engine: "native", slots: [range($count) |
    {worker: ., node: "n\(. / 2 | floor + 1)", address: "127.0.\(. / 200 | floor).\(. / 2 | floor % 100 + 1)",
     http_port: (10000 + . % 2 * 10)}]} | '"${2:-.}"
}

refusal() { step 0 '.job_id = 7 | .findings = [{code: "port-busy", severity: "error", message: "m", fix: "f"}]'; }

listen_as_workers() { for port in 10000 10003 10010 10013; do listen $port; done; }

slots_wait() { run timeout 60 "${inside[@]}" "$PRESTO_STAGE/bin/presto-slots" wait "$@"; }

@test "wait outlasts a folder and a step.json that come late, and uses no proxy" {
  listen_as_workers
  step 4 > run/step.json
  (sleep 0.3 && mv run late) 3>&- &
  http_proxy=http://127.0.0.1:9 slots_wait late
  [ "$status" = 0 ]
  [ "$output" = "presto: ready: 4 of 4 workers up" ]
}

@test "missing workers are named with their nodes and the port that fails" {
  listen 10000
  step 4 > run/step.json
  slots_wait run --timeout 1
  [ "$status" = 1 ]
  [[ $output == *"n[1-2]: workers 1,3: the HTTP port does not respond (127.0.0.1:10010 and others): Connection refused"* ]]
  [[ $output == *"n[1-2]: workers 0,2: the UCX port does not respond (127.0.0.1:10003 and others)"* ]]
}

@test "a worker without UCX needs only its HTTP port, on IPv6 too" {
  listen 10000
  for change in '.fabric = "off"' '.engine = "java" | .slots[0].address = "::1"'; do
    step 1 "$change" > run/step.json
    slots_wait run --timeout 20
    [ "$status" = 0 ]
  done
}

@test "a worker that is starting, silent or something else is not ready" {
  listen 10000
  page 10000 info '{"starting": true}'
  listen 10010 'SYSTEM:read -r _; echo SSH-2.0; cat > /dev/null'
  listen 10020 'SYSTEM:cat > /dev/null'
  step 3 '.slots[2].http_port = 10020' > run/step.json
  slots_wait run --timeout 2
  [ "$status" = 1 ]
  [[ $output == *"worker 0: "*"still starting"* ]]
  [[ $output == *"worker 1: "*"not HTTP"* ]]
  [[ $output == *"worker 2: "*"no answer"* ]]
}

@test "every worker must be registered and in use, and a stranger does not stand in for one" {
  listen_as_workers
  step 2 '.coordinator = "http://localhost:8080/"' > run/step.json
  slots_wait run --timeout 1
  [[ $status = 1 && $output == *"[coordinator-not-ready]"* ]]

  listen 8080
  page 8080 node '[{"uri": "http://127.0.0.1:10000/v1/status"}, {"uri": "http://127.0.0.9:10010"}, 5]'
  slots_wait run --timeout 2
  [[ $status = 1 && $output == *"n1: worker 1: up, but not registered"*"[worker-not-registered]"* ]]

  page 8080 node '[{"uri": "http://127.0.0.1:10000/v1/status"}, {"uri": "http://127.0.0.1:10010"}]'
  page 8080 cluster '{"activeWorkers": 1}'
  slots_wait run --timeout 2
  [[ $status = 1 && $output == *"uses only 1 of 2"*presto.version* ]]

  page 8080 cluster '{"activeWorkers": 2}'
  slots_wait run
  [ "$output" = "presto: ready: 2 of 2 workers up, 2 registered" ]
}

@test "the template's coordinator counts, and one that cannot be asked draws a warning" {
  listen_as_workers
  listen 8080
  page 8080 node '' 401
  step 2 > run/step.json
  mkdir -p run/worker-0/etc
  for uri in http://127.0.0.1:8080 https://127.0.0.1:8443; do
    echo "discovery.uri=$uri" > run/worker-0/etc/config.properties
    slots_wait run
    [[ $status = 0 && $output == *"$uri"*"[registration-unchecked]"* ]]
  done
}

@test "a password in the coordinator's URI is sent to it and never printed" {
  listen_as_workers
  for uri in http://me:hunter2@127.0.0.1:8080 https://me:hunter2@127.0.0.1:8443 'http://me:hunter2@[bad'; do
    step 2 ".coordinator = \"$uri\"" > run/step.json
    slots_wait run --timeout 0
    [[ $output == *"the coordinator "* && $output != *hunter2* ]]
  done
  listen 8080 'SYSTEM:timeout 0.2 cat >> asked'
  step 2 '.coordinator = "http://me:hunter2@127.0.0.1:8080"' > run/step.json
  slots_wait run --timeout 1
  grep "Authorization: Basic $(printf me:hunter2 | base64)" asked
}

@test "a GPU worker without the cuDF exchange has no UCX port to wait for" {
  listen 10000
  listen 10010
  mkdir -p run/worker-0/etc
  for case in '1 cudf.enabled=true 0' '2 cudf.enabled=false 0' '2 cudf.exchange=true 1'; do
    read -r workers line expected <<< "$case"
    step "$workers" '.slots[].gpu = {pci: "0000:01:00.0"}' > run/step.json
    echo "$line" > run/worker-0/etc/config.properties
    slots_wait run --timeout 2
    [ "$status" = "$expected" ]
  done
}

@test "a refusal ends the wait with the step's own findings" {
  refusal > draft
  (sleep 0.3 && mv draft run/refused.json) 3>&- &
  slots_wait run
  [[ $status = 1 && $output == *"[port-busy]"* ]]
}

@test "the last try's refusal does not end the wait for this one" {
  listen_as_workers
  refusal > run/refused.json
  step 2 > draft
  (sleep 0.5 && mv draft run/step.json) 3>&- &
  slots_wait run --pid "$holder"
  [ "$status" = 0 ]
}

@test "the end of a watched process ends the wait, before step.json and after" {
  for _ in before after; do
    sleep 0.3 3>&- &
    slots_wait run --pid "$holder,$!"
    [[ $status = 1 && $output == *"process $! has ended"* && $output != *--timeout* ]]
    step 2 '.coordinator = "http://127.0.0.1:8080"' > run/step.json
  done
  slots_wait run --pid "srun=$holder,the coordinator=$!"
  [[ ${lines[0]} == "presto: error: the coordinator (process $!) has ended"* ]]
}

@test "a worker that has answered and left is not ready" {
  step 2 '.fabric = "off"' > run/step.json
  # Worker 1 is starting until worker 0, which answers once, has gone.
  page 10010 info '{"starting": true}'
  listen 10010
  ("${inside[@]}" socat TCP4-LISTEN:10000 'EXEC:./answer 10000' && page 10010 info '{}') 3>&- &
  slots_wait run --timeout 3
  [ "$status" = 1 ]
  [[ $output == *"worker 0: "*"Connection refused, though it was up before"* && $output != *--timeout* ]]
}

@test "a Slurm that does not answer is not taken for the step's end" {
  mkdir bin
  printf '#!/bin/sh\necho "Unable to contact slurm controller"; exit 1\n' > bin/scontrol
  chmod +x bin/scontrol
  step 1 '.job_id = 7' > run/step.json
  PATH=$PWD/bin:$PATH slots_wait run --timeout 0
  [[ $output == *"[worker-not-ready]"*"[step-unwatched]"* && $output != *step-ended* ]]
}

@test "thousands of missing workers make one finding, within 300 open files" {
  step 4000 > run/step.json
  ulimit -Sn 300
  slots_wait run --timeout 0
  [ "${#lines[@]}" = 2 ]
  [[ $output == *"n[1-2000]: workers 0-3999: "*"Connection refused"* ]]
}

@test "progress shows on a terminal" {
  step 2 > run/step.json
  run script -qec "${inside[*]} $PRESTO_STAGE/bin/presto-slots wait run --timeout 0" /dev/null < /dev/null
  [[ $output == *$'\r\e[Kpresto: 0 of 2 workers up\r\e[Kpresto: error'* ]]
}

@test "no step, a damaged step.json and bad usage each say so" {
  slots_wait run --timeout 0
  [[ $status = 1 && $output == *"[step-not-started]"* ]]
  echo '{"version": 1' > run/step.json
  for folder in run run/step.json; do
    slots_wait $folder
    [[ $status = 1 && $output == *"[step-file-invalid]"* ]]
  done
  for words in '' 'a b' 'run --timeout -1' 'run --timeout soon' 'run --pid 0'; do
    # shellcheck disable=SC2086
    slots_wait $words
    [ "$status" = 2 ]
  done
}
