#!/usr/bin/env bats
# rig: GPUS=4 NODES=5
# Launches under the settings that sites have. Each node claims 8 CPUs and 4 GB. n1 and n2 have 4 GPUs, and n5 has 2.

load cluster

two=(--presto-workers=2 --presto-ucx=off)

all_idle() { [ "$(sinfo -h -p wide -t idle -o %D 2> /dev/null)" = 5 ]; }
has_ended() { ! kill -0 "$1" 2> /dev/null || [[ $(ps -o stat= "$1") == Z* ]]; }

# restart DAEMON COMMAND...
restart() {
  local pid
  pid=$(< "$CLUSTER/$1.pid")
  kill "$pid"
  eventually has_ended "$pid"
  "${@:2}" 3>&- 4>&-
}

setup_file() {
  sed -i '/^NodeName=\|^PartitionName=/d' "$SLURM_CONF"
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nwhile [ -e "$0.holds-$SLURMD_NODENAME" ]; do /bin/sleep 0.1; done\n' > "$CLUSTER/prolog"
  chmod 755 "$CLUSTER/prolog"
  printf 'NodeName=%s Name=gpu File=/dev/nvidia[0-%s]\n' 'n[1-2]' 3 n5 1 > "$CLUSTER/gres.conf"
  cat >> "$SLURM_CONF" << END
Prolog=$CLUSTER/prolog
MessageTimeout=60
TreeWidth=2
BatchStartTimeout=120
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=4096
NodeName=n[1-2] Gres=gpu:4 Features=g4,fast,other
NodeName=n[3-4] Features=plain,fast
NodeName=n5 Gres=gpu:2
NodeSet=with-gpus Feature=g4
PartitionName=mixed Nodes=n[1-3] Default=YES
PartitionName=wide Nodes=ALL
PartitionName=per-node Nodes=with-gpus DefMemPerNode=100 MaxMemPerNode=3000
PartitionName=per-cpu Nodes=n[1-2] DefMemPerCPU=10 MaxMemPerCPU=300
PartitionName=roomy Nodes=n[1-2] DefMemPerCPU=10 MaxMemPerCPU=9000
END
  restart slurmctld slurmctld -c
  for node in n1 n2 n3 n4 n5; do restart $node on-node $node slurmd; done
  eventually all_idle
}

teardown() {
  rm -f "$CLUSTER"/prolog.holds-*
  cluster_teardown
}

# placed SRUN_OPTION...: sets $placed to the workers' nodes, how many have a GPU, and the MB of the first node's.
placed() {
  rm -rf run
  user srun --immediate=30 --presto-dir=run "$@" true
  placed=$(jq -r '[(.nodes | map(.name) | join(",")), (.slots | map(select(.gpu)) | length),
    ([.slots[] | select(.node == "n1" or .node == "n3") | .memory_bytes] | add // 0) / 1048576] | join(" ")' run/step.json)
  eventually all_idle
}

mixed_partition_works() {
  for choice in '-C g4' '-C fast&(g4|other)' '-x n3' '-w n1'; do
    # shellcheck disable=SC2086
    placed $choice "${two[@]}"
    is "$placed$output" "n1 2 4096"
  done
  placed -N2 -C 'g4*2' "${two[@]}"
  is "$placed" "n1,n2 4 4096"
  placed -p wide -N2 -w n1 -x n2 "${two[@]}" --presto-allow-mixed
  is "$placed" "n1,n5 4 4096"
}

caps_work() {
  placed -p per-node "${two[@]}"
  is "$placed" "n1 2 3000"
  placed -p per-cpu -N2 --presto-workers=3 --presto-ucx=off
  is "$placed" "n1,n2 6 2400"
  placed -p roomy "${two[@]}"
  is "$placed" "n1 2 4096"
}

@test "workers get all the memory that MaxMemPerNode or MaxMemPerCPU allows" {
  caps_work
  user salloc -Q --immediate=30 -p per-cpu "${two[@]}" srun --presto-dir=inner true
  is "$(jq '[.slots[].memory_bytes] | add / 1048576' inner/step.json)" 2400
}

@test "in a mixed partition, the GPUs are those of the nodes that the options leave" {
  mixed_partition_works
  placed -C plain "${two[@]}" --presto-gpus=off
  is "$placed" "n3 0 4096"
  scontrol create reservation ReservationName=mine Nodes=n1 Users=tester StartTime=now Duration=5
  user srun --reservation=mine "${two[@]}" printenv CUDA_DEVICE_ORDER
  scontrol delete reservation mine
  is "$(lines_with PCI_BUS_ID)" 2
}

@test "a job that holds GPUs for CPU workers is told so" {
  user srun -x n2 -N2 "${two[@]}" --presto-allow-mixed true
  is "$(lines_with '[gpus-not-requested]')" 1
}

@test "a step on the GPU nodes of a mixed allocation gets their GPUs" {
  for choice in -xn3 -Cg4; do
    user salloc -Q -N3 --exclusive srun -N2 $choice "${two[@]}" printenv CUDA_DEVICE_ORDER
    is "$(lines_with PCI_BUS_ID)" 4
  done
}

@test "a job with --gpus-per-task gets a GPU for each worker" {
  for choice in -wn1,n2 '-N2 --threads-per-core=1'; do
    # shellcheck disable=SC2086
    user salloc -Q --immediate=30 $choice --gpus-per-task=1 "${two[@]}" srun printenv CUDA_DEVICE_ORDER
    is "$(lines_with PCI_BUS_ID)" 4
  done
  user salloc -Q --immediate=30 --gpus=4 --gpus-per-task=1 "${two[@]}" srun printenv CUDA_DEVICE_ORDER
  is "$(lines_with PCI_BUS_ID)" 4
  user sbatch -Q --gpus-per-task=1 "${two[@]}" -o log --wrap 'srun printenv CUDA_DEVICE_ORDER'
  eventually no_jobs
  is "$(grep -c PCI_BUS_ID log)" 2
}

@test "a step's --mem caps its workers where Slurm hands out memory" {
  user salloc -Q -w n1 "${two[@]}" srun --mem=1G --presto-dir=run true
  is "$(jq '.slots[0].memory_bytes / 1048576' run/step.json)" 512
}

@test "a node in a long Prolog is waited for, and named" {
  touch "$CLUSTER/prolog.holds-n4"
  user sbatch -Q -p wide -N5 --presto-workers=2 --presto-ucx=tcp --presto-gpus=off --presto-timeout=6 -o log \
    --wrap 'srun echo started'
  eventually grep -qs nodes-awaited log
  # Past the timeout.
  sleep 5
  rm "$CLUSTER/prolog.holds-n4"
  eventually no_jobs
  run cat log
  echo "$output"
  [[ $output == *"presto: note: n4: waiting "*Prolog*"[nodes-awaited]"* ]]
  is "$(lines_with presto:) $(lines_with started)" "1 10"
}

@test "a step whose nodes are all in their Prolog says what it waits for" {
  touch "$CLUSTER"/prolog.holds-n{1,2}
  in_background as-user srun -w n1,n2 "${two[@]}" true > log 2>&1
  eventually grep -qs 'n\[1-2]: waiting .*nodes-awaited' log
  rm "$CLUSTER"/prolog.holds-*
  wait $!
}

@test "where Slurm leaves SIGCHLD blocked, the checks end and the worker has it back" {
  printf 'required %s\n' "$PREFIX/tests/block_sigchld.so" "$PLUGIN" > "$CLUSTER/plugstack.conf"
  local blocked=(sed -n 's/^SigBlk:.0*//p' /proc/self/status)
  user srun -N1 "${blocked[@]}"
  is "$output" 10000
  user srun -w n1,n2 --presto-workers=2 --presto-ucx=tcp --presto-gpus=off --presto-dir=run "${blocked[@]}"
  is "$status $output" "0 "
  user srun -N1 presto-slots exec --ucx tcp --gpus off -- "${blocked[@]}"
  is "$status $output" "0 "
}

@test "PrivateData changes none of this" {
  echo PrivateData=nodes,partitions >> "$SLURM_CONF"
  restart slurmctld slurmctld
  eventually all_idle
  user sinfo
  [ "$status" != 0 ]
  mixed_partition_works
  caps_work
}

@test "where nothing tells the nodes' size under a cap, the default memory is named" {
  sed '/^NodeName/d; /^PrivateData/c PrivateData=nodes' "$SLURM_CONF" > login.conf
  grep -q ^PrivateData login.conf || echo PrivateData=nodes >> login.conf
  SLURM_CONF=$PWD/login.conf user salloc -Q --immediate=30 -p per-cpu "${two[@]}" true
  is "$status $(lines_with '[memory-not-requested]')" "0 1"
}

@test "where slurmctld does not answer and no file tells the nodes' size, the job is refused" {
  # A stand-in for slurmctld hangs up, and takes the file away that a configless login node never has.
  sed '/^PrivateData/d; /^SlurmctldPort/d' "$SLURM_CONF" > login.conf
  echo SlurmctldPort=7999 >> login.conf
  in_background socat TCP4-LISTEN:7999,reuseaddr,fork "EXEC:rm -f $PWD/login.conf"
  eventually sh -c 'ss -Hltn sport = :7999 | grep -q .'
  SLURM_CONF=$PWD/login.conf user salloc -Q -p per-cpu "${two[@]}" true
  is "$status $(lines_with '[slurm-unreachable]')" "1 1"
}
