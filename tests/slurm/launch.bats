#!/usr/bin/env bats
# shellcheck disable=SC2016 # single quotes are for the tasks' shells
# What a worker gets from one srun.

load cluster

@test "one srun starts 8 workers on each of 2 nodes, each with its own identity and ports" {
  workers -N2 --presto-workers=8 --presto-ucx=tcp
  is "$(seen PRESTO_WORKER_ID)" "$(echo {0..15})"
  is "$(seen PRESTO_LOCAL_WORKER_ID)" "$(echo {0..7} {0..7})"
  is "$(seen PRESTO_HTTP_PORT)" "$(echo 100{0..7}0 100{0..7}0)"
  is "$(seen PRESTO_UCX_PORT)" "$(echo 100{0..7}3 100{0..7}3)"
  is "$(seen VELOX_UCX_CPU_PORT)" "$(seen PRESTO_UCX_PORT)"
  is "$(seen PRESTO_NODE_ID)" "$(echo n{1,2}-100{0..7}0)"
  is "$(seen PRESTO_NUM_WORKERS | tr ' ' '\n' | sort -u)" 16
  is "$(seen PRESTO_INTERNAL_ADDRESS | tr ' ' '\n' | uniq -c | xargs)" "8 192.0.2.11 8 192.0.2.12"
  is "$(seen AFFINITY)" "$(seen PRESTO_CPUS)"
}

@test "a CPU worker gets the tcp profile and no CUDA settings" {
  workers -N1 --presto-workers=1 --presto-ucx=tcp
  is "$output" ""
  is "$(seen UCX_NET_DEVICES) $(seen UCX_TLS) $(seen VELOX_UCX_CPU_EXCHANGE)" "eth0 sysv,tcp,self 1"
  run -1 grep -E '^(CUDA_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|PRESTO_ETC_DIR)' task-0
}

@test "a worker's memory policy is bound to its NUMA nodes" {
  numactl --show | grep -q '^policy' || skip "this kernel has no memory policies"
  user srun -N1 --presto-workers=1 --presto-ucx=tcp numactl --show
  [[ $output == *"policy: bind"* ]]
}

@test "--presto-bind=off leaves CPUs and memory as Slurm set them" {
  workers -N1 -n1
  local unbound
  unbound=$(seen AFFINITY)
  workers -N1 --presto-workers=2 --presto-ucx=tcp --presto-bind=off
  is "$(seen AFFINITY)" "$unbound $unbound"
  is "$(seen PRESTO_CPUS)" "$unbound $unbound"
  user srun -N1 --presto-workers=1 --presto-bind=off numactl --show
  [[ $output != *"policy: bind"* ]]
}

@test "the worker is Slurm's task itself, with no child, stray descriptor or blocked signal" {
  local look='echo $(($$ - SLURM_TASK_PID)) $(ls /proc/self/fd) $(grep -E "^Sig(Blk|Ign)" /proc/self/status)'
  user srun -N2 --ntasks-per-node=2 sh -c "$look"
  local bare=$output
  user srun -N2 --presto-workers=2 --presto-ucx=tcp sh -c "$look"
  is "$(grep -v '^presto:' <<< "$output")" "$bare"
  [[ $bare == "0 0 1 2 3 SigBlk"* ]]
  user srun -N1 --presto-workers=1 --presto-ucx=tcp sh -c 'ps -o comm= --ppid $$; true'
  is "$output" ps
}

@test "nothing that srun told the nodes, or of their exchange, reaches the worker" {
  workers -N2 --presto-workers=1
  run -1 grep -E '^(PMI_(FD|RANK|SIZE|JOBID)|SLURM_PRESTO)' task-0 task-1
}

@test "the command line, standard input and the exit code pass through" {
  user srun -N1 --presto-workers=1 --presto-ucx=tcp sh -c 'printf "[%s]" "$@"; cat; exit 7' sh 'a b' '' --x <<< typed
  [ "$status" = 7 ]
  is "$(grep -v '^srun: ' <<< "$output")" "[a b][][--x]typed"
}

@test "workers exchange data over real UCX at HTTP + 3" {
  user srun -N2 --presto-workers=2 --presto-ucx=tcp --presto-dir=run "$PREFIX/tests/ucx-worker" exchange run
  [ "$status" = 0 ]
  is "$(lines_with intact)" 4
}

@test "auto says once what it chose" {
  workers -N3 --presto-workers=2
  is "$(lines_with 'n[1-3]: auto chose tcp')" 1
}

@test "--presto-ucx=off exports nothing of UCX" {
  workers -N1 --presto-workers=1 --presto-ucx=off
  run -1 grep UCX_ <(grep -v -e ^PRESTO_ -e ^_*SLURM -e ^BATS task-0)
  is "$(seen PRESTO_HTTP_PORT)" 10000
}

@test "without --presto-workers the step's tasks are the slots" {
  workers -N2 --ntasks-per-node=3 --presto-ucx=tcp
  is "$(seen PRESTO_LOCAL_WORKER_ID)" "0 1 2 0 1 2"
}

@test "a cyclic distribution keeps Slurm's task ids as worker ids" {
  workers -N2 --distribution=cyclic --presto-workers=2 --presto-ucx=tcp
  is "$(seen PRESTO_WORKER_ID) $(seen PRESTO_NODE_ID)" "0 1 2 3 n1-10000 n2-10000 n1-10010 n2-10010"
}

@test "--presto-verbose prints one table, and every line of ours begins with presto:" {
  workers -N2 --presto-workers=2 --presto-verbose
  is "$(lines_with WORKER)" 1
  is "$(grep -cE '^presto: [0-3] +n[12] .* eth0 +192.0.2.1[12] +100[01]0 ' <<< "$output")" 4
  run -1 grep -v '^presto:' <<< "$output"
}

@test "the user's UCX values win, but for UCX_NET_DEVICES" {
  UCX_TLS=tcp,self UCX_NET_DEVICES=lo workers -N1 --presto-workers=1 --presto-ucx=tcp
  is "$(seen UCX_TLS) $(seen UCX_NET_DEVICES)" "tcp,self eth0"
  is "$(lines_with '[ucx-devices-replaced]')" 1
}

@test "a misspelt PRESTO_WORKER_PROGRAM is told" {
  PRESTO_WORKER_PROGRAM=presto_sever workers -N2 --presto-workers=1 --presto-ucx=tcp
  is "$(lines_with 'presto_sever is not found')" 1
}

@test "--mem caps a worker's share also where Slurm does not hand out memory" {
  workers -N1 --mem=2G --presto-workers=2 --presto-ucx=off
  is "$(seen PRESTO_MEMORY_GB)" "1 1"
}

@test "--export=NONE still places the workers" {
  user srun -N2 --export=NONE --presto-workers=1 --presto-ucx=tcp /usr/bin/printenv PRESTO_UCX_PORT
  is "$(xargs <<< "$output")" "10003 10003"
}

@test "a site overrides a UCX profile in helperd.toml" {
  site_settings n1 '[ucx_profiles.tcp.cpu]' 'UCX_TLS = "tcp,self"' 'UCX_POSIX_USE_PROC_LINK = ""'
  workers -w n1 --presto-workers=1 --presto-ucx=tcp
  is "$(seen UCX_TLS) $(seen UCX_POSIX_USE_PROC_LINK)" "tcp,self -"
}

@test "plugstack.conf gives defaults, and an option beats them" {
  plugin_arguments ucx=off port=12000
  workers -N1 --presto-workers=1
  is "$(seen PRESTO_HTTP_PORT) $(seen UCX_TLS)" "12000 -"
  workers -N1 --presto-workers=1 --presto-ucx=tcp --presto-port=13000
  is "$(seen PRESTO_HTTP_PORT) $(seen UCX_NET_DEVICES)" "13000 eth0"
}

@test "addresses and rails are read at each launch, and can be chosen by hand" {
  on-node n1 sh -ec 'ip link add data0 up type veth peer name far0; ip link set far0 up
    ip addr add 198.51.100.11/24 dev data0'
  workers -w n1 --presto-workers=2 --presto-ucx=tcp --presto-address=eth0,data0
  is "$(seen PRESTO_INTERNAL_ADDRESS)" "192.0.2.11 198.51.100.11"
  workers -w n1 --presto-workers=1 --presto-ucx=tcp --presto-address=198.51.100.0/24
  is "$(seen PRESTO_INTERNAL_ADDRESS) $(seen UCX_NET_DEVICES)" "198.51.100.11 data0"
  workers -w n1 --presto-workers=2 --presto-ucx=tcp --presto-rails=data0+eth0,eth0
  is "$(seen UCX_NET_DEVICES)" "data0,eth0 eth0,data0" # the second worker dials the first
  on-node n1 ip link del data0
  refused interface-unknown -w n1 --presto-workers=1 --presto-ucx=tcp --presto-address=data0
}

@test "the soft memlock limit is raised to the hard one, unless the user propagates theirs" {
  user prlimit --memlock=65536: srun -N1 --presto-workers=1 --presto-ucx=tcp bash -c 'ulimit -Sl; ulimit -Hl'
  is "${lines[0]}" "${lines[1]}"
  user prlimit --memlock=65536: srun -N1 --propagate=MEMLOCK --presto-workers=1 --presto-ucx=tcp bash -c 'ulimit -Sl'
  is "$output" 64
}

@test "a job without our options is not changed and never contacts the daemon" {
  local look='env | grep -vE "JOB_?ID|SLUID|PORT|_PID|_TIME"; ulimit -a; grep _allowed_list /proc/self/status' before
  plugin_arguments ucx=efa verbose
  before=$(daemon_status n1 '.daemon.counters | del(.probes, .discoveries)')
  [[ $before == *'"launches":'* ]]
  user srun -w n1 bash -c "$look"
  local with_plugin=$output
  is "$(daemon_status n1 '.daemon.counters | del(.probes, .discoveries)')" "$before"
  : > "$CLUSTER/plugstack.conf"
  user srun -w n1 bash -c "$look"
  is "$with_plugin" "$output"
}

@test "a job without our options runs with the daemon down and a bad plugstack argument" {
  plugin_arguments nonsense
  stop-daemon n1
  user srun -w n1 echo fine
  is "$output" fine
}

@test "srun --help lists the options" {
  user srun --help
  for option in workers ucx gpus bind rails address port verify timeout allow-mixed dir etc engine coordinator verbose; do
    [[ $output == *"--presto-$option"* ]]
  done
}
