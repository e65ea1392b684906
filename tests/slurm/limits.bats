#!/usr/bin/env bats
# What Slurm does to a worker after the plugin's last hook: limits and task prologs. And System V memory.
# rig: NODES=2 GPUS=1
# shellcheck disable=SC2016 # commands for the workers' shell

load cluster

setup() {
  cluster_setup
  cp "$SLURM_CONF" "$BATS_TEST_TMPDIR/"
  step=(--presto-workers=2 --presto-ucx=tcp --presto-gpus=off)
}

teardown() {
  cmp -s "$SLURM_CONF" "$BATS_TEST_TMPDIR/slurm.conf" || {
    cp "$BATS_TEST_TMPDIR/slurm.conf" "$SLURM_CONF"
    scontrol reconfigure
    eventually on_every_node sh -c '! "$@"' - "${setting_check[@]}"
  }
  cluster_teardown
}

# reconfigure LINE CHECK...: adds LINE to slurm.conf, and waits until CHECK passes in a task on every node.
reconfigure() {
  echo "$1" >> "$SLURM_CONF"
  scontrol reconfigure
  setting_check=("${@:2}")
  eventually on_every_node "${setting_check[@]}"
}

on_every_node() { as-user srun -Q -N2 --mem=1000 "$@" &> /dev/null; }

write_prolog() {
  printf '#!/bin/sh\n' > prolog
  printf 'echo "%s"\n' "$@" >> prolog
  chmod 755 prolog
}

@test "the login shell's soft limits do not reach the workers, unless the user propagates them" {
  low=(prlimit --nofile=1024: --cpu=3600: --fsize=50000000: --as=3000000000:)
  show=(bash -c 'echo "has $(($(ulimit -Sn) >= 8192)) $(ulimit -St) $(ulimit -Sf) $(ulimit -Sv)"')
  user "${low[@]}" srun -N1 "${step[@]}" "${show[@]}"
  is "$status $(lines_with 'has 1 unlimited unlimited unlimited') $(lines_with '[limit-low]')" "0 2 0"
  user "${low[@]}" srun -N1 --propagate=NOFILE,CPU "${step[@]}" "${show[@]}"
  is "$status $(lines_with 'has 0 3600 unlimited') $(lines_with '[limit-low]')" "0 2 2"
  [[ $output == *"1024 open files"* && $output == *"3600 s of CPU time"* ]]
}

@test "under VSizeFactor the limit is named, and a native worker gets an allocator that can start" {
  mkdir etc
  printf 'presto.version=1\ndiscovery.uri=http://192.0.2.1:8080\n' > etc/config.properties
  printf 'node.environment=test\nnode.location=here\n' > etc/node.properties
  user srun -N1 --mem=4000 "${step[@]}" --presto-etc=etc --presto-dir=free true
  is "$status $(lines_with '[limit-low]') $(grep -c allocator free/worker-0/etc/config.properties)" "0 0 0"
  reconfigure VSizeFactor=110 bash -c '[ "$(ulimit -v)" != unlimited ]'
  user srun -N1 --mem=4000 "${step[@]}" --presto-etc=etc --presto-dir=capped bash -c 'echo "has $(($(ulimit -v) / 1024))"'
  is "$status $(lines_with 'has 4400')" "0 2"
  [[ $output == *"limited to 4400 MB"*"[limit-low]"*VSizeFactor* ]]
  grep -x use-mmap-allocator=false capped/worker-1/etc/config.properties
}

@test "System V memory is counted for all of a node's workers" {
  limit() { on-node n2 sysctl -qw kernel.shmmni="$1"; }
  exchange() { user srun -w n2 --presto-workers=4 --presto-ucx=tcp --presto-gpus=off --presto-dir="$1" "$PREFIX/tests/ucx-worker" exchange "$1"; }
  limit 15
  refused shared-memory-low -N2 --presto-workers=4 --presto-ucx=tcp --presto-gpus=off
  [[ $output == *"error: n2: "*"15 more segments"* ]]
  UCX_TLS=tcp,self exchange without
  is "$status $(lines_with shared-memory-low)" "0 0"
  limit 16
  exchange tight
  limit 4096
  is "$status $(lines_with 'warning: n2: System V')" "0 1"
}

@test "a site's TaskProlog changes no variable that was checked, and keeps its others" {
  write_prolog 'export UCX_NET_DEVICES=mlx5_0:1' 'unset UCX_TLS' 'export UCX_MODULES=^ib' 'export UCX_RNDV_THRESH=1' \
    'export PRESTO_HTTP_PORT=1' 'export SITE=kept'
  reconfigure "TaskProlog=$PWD/prolog" printenv SITE
  UCX_RNDV_THRESH=77 workers -N2 "${step[@]}" --presto-port=20000
  is "$(lines_with presto:) $(lines_with '[prolog-overruled]')" "2 1"
  is "$(sort task-1 | grep -E '^(UCX_(NET|TLS|MODULES|RNDV)|PRESTO_HTTP|SITE|SLURM_PRESTO)' | xargs)" \
    "PRESTO_HTTP_PORT=20010 SITE=kept UCX_NET_DEVICES=eth0 UCX_RNDV_THRESH=77 UCX_TLS=sysv,tcp,self"
  user srun -N1 "${step[@]}" absent
  [[ $status = 2 && $output == *"cannot run absent"* ]]
  echo '* true' > programs
  user srun -N1 "${step[@]}" --multi-prog programs
  is "$status $(lines_with '[prolog-unchecked]')" "0 1"
}

@test "so it is with srun --task-prolog, whose library path is pointed out, and the command stays as it was" {
  write_prolog 'export UCX_TLS=rc' 'export LD_LIBRARY_PATH=/opt/mpi'
  printf '#!/bin/sh\necho "has $UCX_TLS $LD_LIBRARY_PATH $# $2"\n' > here
  chmod 755 here
  user srun -N1 --presto-workers=1 --presto-ucx=tcp --presto-gpus=off --task-prolog="$PWD/prolog" here a 'b c'
  is "$status $(lines_with "has sysv,tcp,self /opt/mpi 2 b c") $(lines_with '[prolog-unchecked]')" "0 1 1"
}
