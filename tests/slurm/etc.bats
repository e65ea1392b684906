#!/usr/bin/env bats
# --presto-etc through a real srun.

load cluster

setup() {
  cluster_setup
  mkdir -p etc/catalog
  echo presto.version=test > etc/config.properties
  printf 'node.environment=test\nnode.location=here\n' > etc/node.properties
  echo connector.name=tpch > etc/catalog/tpch.properties
  chown -R tester: etc
}

render=(--presto-dir=run --presto-etc=etc --presto-coordinator=http://login:8080)

# value WORKER KEY: every value that the worker's config has for it.
value() { awk -F= -v key="$2" '$1 == key { print substr($0, length(key) + 2) }' "run/worker-$1"/etc/{config,node}.properties; }

@test "each native worker gets a config that agrees with its variables" {
  # shellcheck disable=SC2016
  user srun -N2 --presto-workers=2 --presto-ucx=tcp "${render[@]}" sh -c 'env > "$PRESTO_ETC_DIR/../env"'
  [ "$status" = 0 ]
  for id in 0 1 2 3; do
    grep -x "PRESTO_ETC_DIR=$PWD/run/worker-$id/etc" run/worker-$id/env
    grep -x "PRESTO_NODE_ID=$(value $id node.id)" run/worker-$id/env
    grep -x "PRESTO_HTTP_PORT=$(value $id http-server.http.port)" run/worker-$id/env
    [ "$(value $id node.internal-address)" = "192.0.2.$((11 + id / 2))" ]
    [ "$(value $id node.data-dir)" = "$PWD/run/worker-$id/data" ]
    [ "$(value $id discovery.uri)" = http://login:8080 ]
    [ "$(value $id single-node-execution-enabled)" = false ]
    share=$(sed -n s/^PRESTO_MEMORY_GB=//p run/worker-$id/env)
    (($(value $id system-memory-gb) >= share / 2 && $(value $id system-mem-limit-gb) <= share))
    cmp etc/catalog/tpch.properties run/worker-$id/etc/catalog/tpch.properties
  done
  [ "$(grep -h ^node.id= run/*/etc/node.properties | sort -u | wc -l)" = 4 ]
  run ! grep -r 'cudf\|ucxx' run/*/etc
  [ -z "$(find run ! -user tester)" ]
}

@test "a Java worker gets only keys that Java knows, and a heap that fits its slot" {
  echo -server > etc/jvm.config
  : > etc/config.properties
  user srun -N1 --presto-workers=2 --presto-engine=java "${render[@]}" printenv PRESTO_MEMORY_GB
  [ "$status" = 0 ]
  [ "$(cut -d= -f1 run/worker-1/etc/config.properties | sort | xargs)" = "coordinator discovery.uri http-server.http.port" ]
  [[ $(xargs < run/worker-1/etc/jvm.config) =~ ^-server\ -Djava.io.tmpdir=$PWD/run/worker-1/tmp\ -Xmx([0-9]+)m$ ]]
  # 70% of a share that the variable gives in whole GB.
  (((BASH_REMATCH[1] + 1) * 10 / 7 / 1024 == $(grep -xm1 '[0-9]*' <<< "$output")))
}

@test "a template from Windows is mended, its text stays text, and it is left as it was" {
  # shellcheck disable=SC2016
  printf '\xef\xbb\xbfhttp-server.http.port : 8080\r\npresto.version = $(id)&`id`\\\r\n  /1\r\nsystem-memory-gb=3' \
    > etc/config.properties
  chmod 600 etc/catalog/tpch.properties
  before=$(tar c etc | cksum)
  user srun -N1 --presto-workers=1 --presto-port=20000 "${render[@]}" true
  [ "$status" = 0 ]
  # shellcheck disable=SC2016
  [ "$(head -n 3 run/worker-0/etc/config.properties)" = 'http-server.http.port=20000
presto.version=$(id)&`id`/1
system-memory-gb=3' ]
  [ "$(stat -c %a run/worker-0/etc/catalog/tpch.properties)" = 600 ]
  [ "$(tar c etc | cksum)" = "$before" ]
}

@test "a missing key is named once before any worker starts, and the mended template runs in the same folder" {
  echo node.location=here > etc/node.properties
  refused template-key-missing -N3 --presto-workers=2 "${render[@]}"
  [[ $output == *"n[1-3]"*"etc/node.properties does not set node.environment"* ]]
  [ "$(ls run)" = refused.json ]
  echo node.environment=test >> etc/node.properties
  user srun -N3 --presto-workers=2 "${render[@]}" true
  [ "$status" = 0 ]
  [ -e run/step.json ]
  [ ! -e run/refused.json ]
}

@test "what is known to fail starts no worker" {
  printf 'presto.version=test\ndiscovery.uri=http://localhost:8080\n' > etc/config.properties
  refused coordinator-is-local -N2 --presto-workers=1 --presto-dir=run --presto-etc=etc
  printf 'presto.version=test\nspill-enabled=true\nexperimental.spiller-spill-path=/run/nvme/spill\n' > etc/config.properties
  on-node n1 install -d -o tester /run/nvme
  refused worker-disk-unusable -w n1,n2 --presto-workers=1 "${render[@]}"
  [[ $output == *"error: n2: "*/run/nvme/spill* ]]
}

@test "where Slurm hands out cores alone, workers keep to the job's share of RealMemory" {
  user srun -N1 --presto-workers=2 printenv PRESTO_MEMORY_GB
  is "$(grep -x '[0-9]*' <<< "$output" | xargs)" '2 2'
  user srun -N1 --presto-workers=1 -c2 printenv PRESTO_MEMORY_GB
  is "$(grep -x '[0-9]*' <<< "$output")" 1
  refused slot-memory-small -N1 --presto-workers=4 --mem=2G "${render[@]}"
}

@test "another user reads step.json, and neither a config nor a login" {
  user srun -N1 --presto-workers=1 --presto-dir=run --presto-etc=etc --presto-coordinator=http://me:made-up@login:8080 true
  [ "$status" = 0 ]
  grep -q made-up run/worker-0/etc/config.properties
  is "$(setpriv --reuid 4244 --regid 4244 --clear-groups grep -rlsE 'login:8080|tpch' run)" run/step.json
  run ! grep made-up run/step.json
}

@test "the template is read with the user's rights" {
  install -m 600 <(echo password=root-only) roots.properties
  ln -s ../../roots.properties etc/catalog/
  refused template-unreadable -N1 --presto-workers=2 "${render[@]}"
  [[ $output == *"roots.properties: Permission denied"* ]]
  run ! grep -r root-only run
}

@test "the site's keys reach the workers" {
  site_settings n1 '[presto_keys.cpu]' '"task.max-drivers-per-task" = ""' '"ucx.port" = "{ucx_port}"'
  user srun -w n1 --presto-workers=2 --presto-port=20000 "${render[@]}" true
  [ "$status" = 0 ]
  [ "$(value 1 ucx.port)" = 20013 ]
  [ -z "$(value 1 task.max-drivers-per-task)" ]
}

@test "wait ends when Slurm says that the step has died" {
  in_background as-user srun -N1 --presto-workers=2 --presto-dir=run sleep 1
  user presto-slots wait run --timeout 100
  [ "$status" = 1 ]
  [ "$(lines_with '[step-ended]')" = 1 ]
}
