#!/usr/bin/env bats
# rig: GPUS=4
# shellcheck disable=SC2016 # single quotes are for the job's shell
# What the options ask of Slurm under srun, sbatch and salloc. Nodes claim 8 CPUs, 4 GB and 4 GPUs.

load cluster

# batch SCRIPT SBATCH_OPTION...: waits for the job; $output is what it printed.
batch() {
  printf '#!/bin/bash\n%s\n' "$1" > job.sh
  user sbatch -o job.out "${@:2}" job.sh
  [ "$status" = 0 ]
  eventually test -e job.out
  eventually no_jobs
  run cat job.out
  echo "$output"
}

# The made-up GPUs have their number in their UUID.
gpus_seen() { seen CUDA_VISIBLE_DEVICES | sed -E 's/GPU-0*([0-9])-[^ ]*/\1/g'; }

@test "the option alone gets whole nodes: all CPUs, memory and GPUs" {
  workers -N2 --presto-workers=4 --presto-ucx=off
  is "$(seen SLURM_CPUS_ON_NODE)" "8 8 8 8 8 8 8 8"
  is "$(seen PRESTO_MEMORY_GB)" "1 1 1 1 1 1 1 1"
  is "$(gpus_seen)" "0 1 2 3 0 1 2 3"
  is "$(seen CUDA_DEVICE_ORDER | cut -d' ' -f1) $(seen VELOX_UCX_CPU_EXCHANGE | cut -d' ' -f1)" "PCI_BUS_ID -"
}

@test "--presto-gpus=off gives CPU workers and asks for no GPU" {
  workers -N1 --presto-workers=1 --presto-ucx=tcp --presto-gpus=off
  is "$(seen CUDA_DEVICE_ORDER) $(seen VELOX_UCX_CPU_EXCHANGE) $(seen SLURM_CPUS_ON_NODE)" "- 1 8"
}

@test "more workers than GPUs are refused" {
  refused gpus-too-few -N2 --presto-workers=5 --presto-ucx=off
}

@test "explicit -c, --mem and --gres are respected, and two part-node jobs get different GPUs" {
  local part=(-w n1 -c1 --mem=1024 --gres=gpu:2 --presto-workers=2 --presto-ucx=off)
  hold_workers first "${part[@]}"
  is "$(jq -r '[.slots[] | .gpu.pci, .memory_bytes] | join(" ")' first/step.json)" \
    "0000:10:00.0 536870912 0000:11:00.0 536870912"
  workers "${part[@]}"
  is "$(seen SLURM_CPUS_ON_NODE)" "2 2"
  is "$(gpus_seen)" "2 3"
}

@test "--gpus-per-task gives each worker the GPU of its task" {
  workers -N1 --gpus-per-task=1 --presto-workers=2 --presto-ucx=off
  is "$(gpus_seen)" "0 1"
}

@test "a site can keep the option from asking for whole nodes" {
  plugin_arguments whole-nodes=no
  workers -N1 --presto-workers=2 --presto-ucx=off
  is "$(seen SLURM_CPUS_ON_NODE)" "2 2"
}

@test "a task count that agrees is taken, and tells the number of nodes" {
  workers -n4 --presto-workers=2 --presto-ucx=off
  is "$(seen SLURMD_NODENAME)" "n1 n1 n2 n2"
  workers -N2 -n4 --ntasks-per-node=2 --presto-workers=2 --presto-ucx=off
  is "$(seen SLURMD_NODENAME)" "n1 n1 n2 n2"
}

@test "when Slurm refuses what the option implies, the user learns what was asked" {
  user srun -N1 -c2 --presto-workers=8 true
  [ "$status" != 0 ]
  [[ $output == *"--presto-workers=8 asked Slurm for --ntasks-per-node=8"*"[step-not-granted]"* ]]
}

@test "workers that no node could take are refused at submission" {
  refused workers-too-many -N2 --presto-workers=500
  user sbatch -N2 --presto-workers=16 --wrap true
  [[ $status != 0 && $output == *"the largest node has 8 [workers-too-many]"* ]]
  user sbatch --presto-workers=5 --wrap true
  [[ $status != 0 && $output == *"[gpus-too-few]"* ]]
  no_jobs
}

@test "--overcommit starts more workers than the nodes have CPUs" {
  workers -N2 --overcommit --presto-workers=12 --presto-ucx=off
  is "$(seen PRESTO_LOCAL_WORKER_ID)" "$(echo {0..11} {0..11})"
}

@test "a range of nodes gets the workers on each that Slurm grants" {
  workers -N2-3 --presto-workers=2 --presto-ucx=off
  is "$(seen SLURMD_NODENAME)" "n1 n1 n2 n2 n3 n3"
}

@test "--exclusive with a GPU option keeps all CPUs" {
  workers -N1 --exclusive --gres=gpu:2 --presto-workers=2 --presto-ucx=off
  is "$(seen SLURM_CPUS_ON_NODE) / $(gpus_seen)" "8 8 / 0 1"
}

@test "a step gets the GPUs that its job holds by being exclusive" {
  user salloc -Q -N2 --exclusive srun --presto-workers=2 --presto-ucx=off printenv CUDA_DEVICE_ORDER
  is "$(lines_with PCI_BUS_ID)" 4
}

@test "the options do not reach a job that the job submits" {
  batch 'sbatch -Q -N1 -n1 -o inner.out --wrap "srun env"' -N1 --presto-workers=2 --presto-ucx=off
  is "$(grep -c ^SLURM_PROCID= inner.out)" 1
  run -1 grep ^PRESTO_HTTP_PORT inner.out
}

@test "options of sbatch are the defaults of its steps, and leave the batch step alone" {
  batch 'echo "batch ${PRESTO_HTTP_PORT-untouched} $SLURM_CPUS_ON_NODE"
    srun printenv PRESTO_NUM_WORKERS | xargs
    srun --presto-workers=1 printenv PRESTO_NUM_WORKERS | xargs
    srun --presto-workers=off -N1 -n1 sh -c "echo freed \${PRESTO_HTTP_PORT-untouched}"' \
    -N2 --presto-workers=4 --presto-ucx=off
  # Slurm may say that a step waits for the CPUs of the last.
  is "$(grep -vE '^presto:|^srun: (Job .* step creation .* disabled|Step created)' <<< "$output")" \
    $'batch untouched 8\n8 8 8 8 8 8 8 8\n2 2\nfreed untouched'
}

@test "options work as #SBATCH lines" {
  batch $'#SBATCH -N2 --presto-workers=2\n#SBATCH --presto-ucx=off --presto-port=12000\nsrun printenv PRESTO_HTTP_PORT | sort | xargs'
  is "${lines[-1]}" "12000 12000 12010 12010"
}

@test "a step with the option overrides its allocation's task count" {
  user salloc -Q -N2 -n3 --exclusive srun --presto-workers=2 --presto-gpus=off --presto-ucx=off sh -c 'echo "$PRESTO_NUM_WORKERS $SLURM_CPUS_ON_NODE"'
  is "$(grep -v ^presto: <<< "$output" | uniq -c | xargs)" "4 4 8"
}

@test "options of salloc reach its steps" {
  user salloc -Q -N2 --presto-workers=2 --presto-ucx=off sh -c 'srun printenv PRESTO_WORKER_ID | sort | xargs'
  is "${lines[-1]}" "0 1 2 3"
}

@test "salloc's interactive step is not touched" {
  user salloc -Q -N1 --presto-workers=2 srun --interactive --preserve-env sh -c 'echo "${PRESTO_HTTP_PORT-untouched}"'
  is "$output" untouched
}

@test "a step that is freed of the options needs no daemon" {
  stop-daemon n1
  user salloc -Q -w n1 --presto-workers=2 srun --presto-workers=off -n1 echo fine
  is "$output" fine
}

@test "a refused step fails inside sbatch, and the node stays in service" {
  stop-daemon n2
  batch 'srun touch worker-ran; echo "exit $?"' -N2 --presto-workers=2 --presto-ucx=off
  is "$(lines_with '[daemon-down]') ${lines[-1]}" "1 exit 1"
  [ ! -e worker-ran ]
}

@test "sbatch and salloc refuse a bad value before there is a job" {
  user sbatch --presto-workers=two --wrap true
  [[ $status != 0 && $output == *"[option-invalid]"* ]]
  user salloc -N2 -n3 --presto-workers=2 true
  [[ $status != 0 && $output == *"[task-count]"* ]]
  no_jobs
}
