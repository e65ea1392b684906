#!/usr/bin/env bats
# The sbatch templates as shipped, with tests/doubles/mock-presto for the servers, and made-up GPUs and rails.
# rig: GPUS=8 NODE_MEMORY=16384
# shellcheck disable=SC2016,SC2154 # commands for the job's shell

load cluster
load efa
load presto_jobs

@test "the CPU template answers a query, and the client's srun is the fourth on one node as on three" {
  client='sbatch/run-sql "SELECT 1"; srun --presto-workers=off --overlap -N1 -n1 sh -c "echo step \$SLURM_STEP_ID."'
  run_job -N1 sbatch/cpu.sbatch sh -ec "$client"
  is "$status" 0
  is "$(tail -n 2 job.log)" $'SELECT 1\t\nstep 3.'
  is "$(jq '.slots | length' "$run/step.json")" "$(lscpu -p=NODE | grep -v '^#' | sort -u | wc -l)"
  run_job -N3 --presto-workers=2 sbatch/cpu.sbatch sh -ec "$client"
  is "$status" 0
  is "$(tail -n 2 job.log)" $'SELECT 1\t\nstep 3.'
  [[ $output == *"6 of 6 workers up, 6 registered"* ]]
  is "$(slots .node)" "n1 n1 n2 n2 n3 n3"
  run ! grep -r cudf "$run"/worker-*/etc
  nothing_is_left
}

@test "a second job starts at once on the first one's ports, and each ends with its client's status" {
  first=$(as-user sbatch --parsable -w 'n[1-2]' --presto-port=20000 sbatch/cpu.sbatch sh -c 'exit 7')
  run_job -w 'n[1-2]' --presto-port=20000 sbatch/cpu.sbatch sbatch/run-sql FAIL
  [[ $(scontrol show job "$first") == *" ExitCode=7:0"* ]]
  is "$status" 1
  is "$(tail -n 1 job.log)" "run-sql: no such statement"
  nothing_is_left
}

@test "Java workers are sized to their part of Slurm's memory, from a folder with a blank in its name" {
  mv sbatch 'my templates'
  run_job -N1 --mem=4000 --presto-engine=java --presto-workers=2 --presto-dir='my run' 'my templates/cpu.sbatch'
  is "$status" 0
  # Of 4000 MB the coordinator has a quarter.
  is "$(tail -qn 1 'my run'/{coordinator,worker-1}/etc/jvm.config | xargs)" "-Xmx800m -Xmx1050m"
  grep -Fx -e "-Djava.io.tmpdir=$PWD/my run/coordinator/tmp" 'my run/coordinator/etc/jvm.config'
  grep -x cluster-tag=java 'my run/coordinator/etc/node.properties'
  is "$(jq -r .fabric 'my run/step.json')" off
}

@test "scancel takes the cluster down" {
  submit sbatch/cpu.sbatch sleep infinity
  eventually grep -qs ready: job.log
  scancel "$job"
  finish
  [[ $output == *"[cluster-interrupted]"* && $output != *"[server-ended]"* ]]
  nothing_is_left
}

@test "a worker that crashes at its start fails the job, which shows its log" {
  MOCK_CRASH=3 run_job --presto-workers=2 sbatch/cpu.sbatch touch queried
  is "$status" 1
  [[ $output == *"worker-3/worker.log"*"crashing as told"*"the cluster did not come up [cluster-not-up]"* ]]
  [ ! -e queried ]
  nothing_is_left
}

@test "a coordinator that cannot start fails the job, and the workers that were just starting get SIGTERM" {
  PRESTO_LAUNCHER=/absent/launcher run_job sbatch/cpu.sbatch touch queried
  is "$status" 1
  [[ $output == *"/absent/launcher: No such file"*"the cluster did not come up"* ]]
  [[ $output == *"the coordinator has ended [server-ended]"* && $output != *timeout* ]]
  run ! grep Killed "$run/workers.log"
  nothing_is_left
}

@test "a server that ends under the client ends the job" {
  run_job sbatch/cpu.sbatch sh -c 'scancel --signal=KILL "$SLURM_JOB_ID.$(jq .step_id "$PRESTO_RUN_DIR/step.json")"; sleep 300'
  is "$status" 1
  [[ $output == *"has ended"*"[server-ended]"* ]]
  nothing_is_left
}

@test "a worker that exits 0 fails the job, at its start and under the client" {
  printf '#!/bin/sh\n[ $PRESTO_WORKER_ID = 1 ] || exec "%s" "$@"\n' "$PRESTO_NATIVE_SERVER" > leaver
  chmod 755 leaver
  PRESTO_NATIVE_SERVER=$PWD/leaver run_job --presto-workers=1 sbatch/cpu.sbatch touch queried
  is "$status" 1
  [[ $output == *"a worker has ended: worker 1 "*"worker-1/worker.log"*"the cluster did not come up"* ]]
  printf '"%s" "$@" &\nuntil [ -e queried ]; do sleep 0.1; done\nkill $!\n' "$PRESTO_NATIVE_SERVER" >> leaver
  PRESTO_NATIVE_SERVER=$PWD/leaver run_job --presto-workers=1 sbatch/cpu.sbatch sh -c 'touch queried; sleep 300'
  is "$status" 1
  [[ $output == *"a worker has ended: worker 1 "* ]]
  nothing_is_left
}

@test "a refusal is the job's message" {
  sed -i /^node.location/d sbatch/config/node.properties
  run_job sbatch/cpu.sbatch touch queried
  is "$status" 1
  is "$(lines_with '[template-key-missing]')" 1
  [ ! -e queried ]
  nothing_is_left
}

@test "the coordinator starts while the checks run, and their refusal takes it down" {
  SCRIPTED_PROBE=hang run_job --presto-timeout=9 --presto-workers=1 --presto-ucx=tcp sbatch/cpu.sbatch touch queried
  [[ $status = 1 && $output == *"[probe-hung]"* && $output != *"[server-"* && ! -e queried ]]
  [[ -e $run/coordinator/data/announced && ! -e $run/step.json ]]
  nothing_is_left
}

@test "a coordinator that fails during the checks does not hide their verdict" {
  PRESTO_LAUNCHER=/absent SCRIPTED_PROBE=hang run_job -N1 --presto-timeout=3 --presto-ucx=tcp sbatch/cpu.sbatch
  [[ $status = 1 && $output == *"[probe-hung]"* && $output != *"[server-"* ]]
  nothing_is_left
}

@test "a coordinator's port that is taken is named" {
  hold_port n1 8080
  run_job -N1 -w n1 sbatch/cpu.sbatch
  is "$status" 1
  [[ $output == *"something else listens at http://n1:8080 [coordinator-port-busy]"*PRESTO_COORDINATOR_PORT* ]]
}

@test "a node that does not load the plugin fails the job loudly" {
  on-node n2 mount --bind /dev/null "$CLUSTER/plugstack.conf"
  run_job -w 'n[1-2]' --presto-timeout=2 sbatch/cpu.sbatch touch queried
  on-node n2 umount "$CLUSTER/plugstack.conf"
  is "$status" 1
  [[ $output == *"n2: the plugin did not act [worker-not-placed]"* ]]
  [ ! -e queried ]
  nothing_is_left
}

@test "without the plugin, sbatch takes none of the templates" {
  : > "$CLUSTER/plugstack.conf"
  for template in sbatch/*.sbatch; do
    user sbatch "$template"
    [ "$status" != 0 ]
    [[ $output == *--presto-* ]]
  done
}

@test "a GPU template never runs CPU workers" {
  run_job -N1 --presto-gpus=off --presto-ucx=tcp sbatch/gpu-infiniband.sbatch touch queried
  is "$status" 1
  [[ $output == *"the worker has no GPU of its own [worker-without-gpu]"* ]]
  [ ! -e queried ]
}

@test "the container template runs both kinds of server from their images" {
  for image in worker coordinator; do make_image $image UCX_TLS=$image; done
  PRESTO_WORKER_IMAGE=$PWD/worker PRESTO_COORDINATOR_IMAGE=$PWD/coordinator \
    PRESTO_MOUNTS=$image_mounts PRESTO_LAUNCHER=/opt/presto/mock-presto \
    PRESTO_NATIVE_SERVER=/opt/presto/mock-presto run_job sbatch/gpu-container.sbatch sbatch/run-sql 'SELECT 1'
  is "$status" 0
  [[ $output == *"8 of 8 workers up, 8 registered"* ]]
  is "$(tail -n 1 job.log)" $'SELECT 1\tnative_cudf_exchange_enabled=true'
  nothing_is_left
}

@test "the InfiniBand template gives each GPU a rail, and turns the cuDF exchange on for the queries only" {
  for node in n1 n2; do
    on-node $node "$doubles/efa-node.sh" --gpus 8 --infiniband 4
    start-daemon $node
  done
  PRESTO_SETUP='sbatch/run-sql ANALYZE' PRESTO_SESSION=query_priority=2 \
    run_job -w 'n[1-2]' --presto-verify=node sbatch/gpu-infiniband.sbatch sbatch/run-sql 'SELECT 1'
  is "$status" 0
  is "$(client_output)" $'ANALYZE\t\nSELECT 1\tnative_cudf_exchange_enabled=true,query_priority=2'
  is "$(slots '.rails[]')" "$(echo mlx5_{0..3}:1 mlx5_{0..3}:1)"
  is "$(grep ^cudf.exchange "$run/worker-5/etc/config.properties" | xargs)" "cudf.exchange=true cudf.exchange.server.port=10013"
  is "$(jq -r '.[] | select(.sessionProperties.native_cudf_exchange_enabled) | .queryType' \
    "$run/coordinator/etc/session-property-config.json" | xargs)" "SELECT EXPLAIN"
  grep -x cluster-tag=native-gpu "$run/coordinator/etc/node.properties"
  run ! grep -r ucxx "$run"/worker-*/etc
  nothing_is_left
}

@test "the EFA template starts eight workers a node, two to a device, with the UCXX keys" {
  need_conda_ucx
  mv "$probe.real" "$probe"
  g7e_nodes n1 n2
  run_job -w 'n[1-2]' sbatch/gpu-efa-g7e.sbatch sbatch/run-sql 'SELECT 1'
  is "$status" 0
  [[ $output == *"16 of 16 workers up, 16 registered"* ]]
  is "$(client_output)" $'SELECT 1\tnative_cudf_exchange_enabled=true'
  is "$(lines_with '[rail-idle]')" 0
  is "$(slots 'select(.node == "n2") | .rails[]')" "$(echo rdmap{145,145,162,162,179,179,196,196}s0:1)"
  is "$(grep -lx ucxx.error_handling=false "$run"/worker-*/etc/config.properties | wc -l)" 16
  nothing_is_left
}
