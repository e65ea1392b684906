#!/usr/bin/env bats
# A step starts all its workers or none, and says why once.

load cluster

step=(-N3 --presto-workers=2 --presto-ucx=tcp)

@test "a busy port on one node of three stops all, and names that node" {
  hold_port n2 12013
  refused port-busy "${step[@]}" --presto-port=12000
  [[ $output == *"presto: error: n2: "*12013* ]]
  for node in n1 n2 n3; do eventually no_leases $node; done
}

@test "a stopped daemon on one node of three stops all, also on the deciding node" {
  stop-daemon n3
  refused daemon-down "${step[@]}"
  [[ $output == *"presto: error: n3: "* ]]
  start-daemon n3
  stop-daemon n1
  refused daemon-down "${step[@]}"
  [[ $output == *"presto: error: n1: "* ]]
}

@test "one fault on all nodes is one message, with no line per task or node" {
  for node in n1 n2 n3; do stop-daemon $node; done
  refused daemon-down -N3 --presto-workers=8
  [[ $output == *"presto: error: n[1-3]: "* ]]
  is "$(lines_with presto:)" 2
  [ ${#lines[@]} -le 4 ]
}

@test "srun repeats a refusal that went into a task's output file" {
  refused rails-missing -N2 --presto-workers=2 --presto-ucx=ib --output=%N.log
  is "$(grep ^presto: <<< "$output")" "$(grep ^presto: n1.log)"
  stop-daemon n2
  refused daemon-down "${step[@]}" --output=none
}

@test "a node of another shape is named, unless --presto-allow-mixed" {
  refused nodes-differ -N3 -n4 --presto-ucx=tcp
  [[ $output == *"n1: 2 workers"*"where the other 2 nodes have 1 worker"* ]]
  workers -N3 -n4 --presto-ucx=tcp --presto-allow-mixed
  is "$(seen PRESTO_WORKER_ID)" "0 1 2 3"
}

@test "a node with fewer cores is named" {
  (($(nproc) >= 2)) || skip "this machine has one CPU"
  local slurmd cpus
  slurmd=$(< "$CLUSTER/n2.pid")
  cpus=$(sed -n 's/^Cpus_allowed_list:.//p' "/proc/$slurmd/status")
  taskset -a -cp "${cpus%%[,-]*}" "$slurmd"
  refused nodes-differ -N3 --presto-workers=1 --presto-ucx=tcp
  taskset -a -cp "$cpus" "$slurmd"
  [[ $output == *"presto: error: n2: "*"1 core"*", where the other 2 nodes have "* ]]
}

@test "two nodes with one address are refused" {
  for node in n1 n3; do
    on-node $node sh -ec 'ip link add twin0 up type veth peer name twin1; ip link set twin1 up
      ip addr add 198.51.100.7/24 dev twin0'
  done
  refused address-duplicate -w n1,n3 --presto-workers=2 --presto-ucx=tcp --presto-address=twin0
  [[ $output == *"n[1,3]: "*198.51.100.7* ]]
  for node in n1 n3; do on-node $node ip link del twin0; done
}

@test "step.json is whole, the user's, and there before any worker starts" {
  user srun "${step[@]}" --presto-dir=deep/run sh -c 'jq -e ".slots | length == 6" deep/run/step.json'
  [ "$status" = 0 ]
  is "$(stat -c %U deep/run deep/run/step.json deep/run/worker-5 | uniq)" tester
  is "$(jq -c '.slots[3] | [.worker, .node, .slot, .gpu, .rails, .address, .http_port, .ucx_port]' deep/run/step.json)" \
    '[3,"n2",1,null,["eth0"],"192.0.2.12",10010,10013]'
  is "$(jq -r .versions.slurm deep/run/step.json)" "$(srun -V | cut -d' ' -f2)"
  [[ $(ucx_info -v) == *"$(jq -er '.nodes[2].ucx_version | select(. != "")' deep/run/step.json)"* ]]
}

@test "step.json tells what the workers really got, with the findings" {
  workers -N2 --presto-workers=2 --presto-dir=run
  is "$(jq -r '[.slots[].cpus] | join(" ")' run/step.json)" "$(seen AFFINITY)"
  is "$(jq -r '[.slots[].memory_gb] | join(" ")' run/step.json)" "$(seen PRESTO_MEMORY_GB)"
  is "$(jq -c '.findings[] | select(.code == "fabric-chosen") | .nodes' run/step.json)" '["n1","n2"]'
}

@test "a second step does not overwrite the first one's run folder" {
  workers "${step[@]}" --presto-dir=run
  as-user touch run/worker-0/result
  local before
  before=$(find run -type f -exec cksum {} + | sort)
  refused run-folder-in-use "${step[@]}" --presto-dir=run
  is "$(find run -type f -exec cksum {} + | sort)" "$before"
}

@test "a refused step leaves refused.json, and its run folder can be used again" {
  stop-daemon n2
  refused daemon-down "${step[@]}" --presto-dir=run
  is "$(ls -A run) $(jq -r '.findings[0].code' run/refused.json)" "refused.json daemon-down"
  start-daemon n2
  workers "${step[@]}" --presto-dir=run
  is "$(cd run && echo *.json)" "proof.json step.json"
}

@test "the fabric proof also runs over tcp" {
  workers "${step[@]}" --presto-verify=fabric
  is "$(seen PRESTO_WORKER_ID)" "0 1 2 3 4 5"
  workers -N1 --presto-workers=1 --presto-ucx=tcp --presto-verify=fabric
  is "$(lines_with '[wire-untested]')" 1
}
