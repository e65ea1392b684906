#!/usr/bin/env bats
# Each mistake gets one message with a fix and a non-zero exit, starts no worker and drains no node.

load cluster

@test "a count that is not one" {
  for count in 0 -1 two 1.5 '' ' 2' 513 99999999999999999999; do
    refused option-invalid -N1 "--presto-workers=$count"
    [[ $output == *"from 1 to 512"* ]]
  done
}

@test "an unknown fabric, and other bad values" {
  refused option-invalid -N1 --presto-workers=1 --presto-ucx=myrinet
  [[ $output == *"one of efa, ib, roce, tcp, nvlink, auto, off"* ]]
  for option in gpus=yes bind=core port=80 port=65535 rails=a,,b address=10.0.0.0/33 verify=all timeout=0 dir=; do
    refused option-invalid -N1 --presto-workers=1 "--presto-$option"
  done
}

@test "options that contradict each other" {
  refused option-conflict -N1 --presto-workers=3 --presto-rails=eth0,eth0
  refused option-conflict -N1 -n3 --presto-rails=eth0,eth0
  refused option-conflict -N1 --presto-workers=1 --presto-etc=etc
}

@test "a task count that contradicts the option" {
  refused task-count -N2 -n3 --presto-workers=2
  refused task-count -N2 -n2 --presto-workers=2
  refused task-count -w n1,n2 -n2 --presto-workers=2
  refused task-count -N2 --ntasks-per-node=3 --presto-workers=2
}

@test "a fabric that the nodes lack never falls back" {
  for fabric in ib roce efa; do
    refused rails-missing -N2 --presto-workers=2 --presto-ucx=$fabric
  done
  [[ $output == *"n[1-2]: found 0 EFA devices, expected at least 1"*NetworkCardIndex* ]]
}

@test "an unknown interface, network or rail" {
  refused interface-unknown -N2 --presto-workers=2 --presto-ucx=tcp --presto-address=ib9
  refused address-missing -N2 --presto-workers=2 --presto-ucx=tcp --presto-address=203.0.113.0/24
  refused rail-unknown -N2 --presto-workers=2 --presto-rails=mlx5_9
}

@test "a UCX_TLS that shuts out the fabric" {
  UCX_TLS=^tcp refused ucx-tls-conflict -N2 --presto-workers=2 --presto-ucx=tcp
}

@test "a heterogeneous step, whichever component has the option" {
  refused step-heterogeneous -N1 --presto-workers=1 : -N1
  refused step-heterogeneous -N1 : -N1 --presto-workers=1
  user sbatch -N1 --presto-workers=1 : -N1 --wrap true
  [[ $status != 0 && $output == *"[step-heterogeneous]"* ]]
}

@test "a daemon that is down" {
  stop-daemon n1
  refused daemon-down -w n1 --presto-workers=2
}

@test "a daemon that hangs" {
  kill -STOP "$(< "$CLUSTER/n1.service")"
  refused daemon-hung -w n1 --presto-workers=2
  kill -CONT "$(< "$CLUSTER/n1.service")"
  eventually no_leases n1
}

@test "a bad argument in plugstack.conf" {
  plugin_arguments ucx=myrinet
  refused plugstack-invalid -N1 --presto-workers=1
}

@test "a refusal holds where the plugin is listed as optional" {
  echo "optional $PLUGIN" > "$CLUSTER/plugstack.conf"
  refused rails-missing -N2 --presto-workers=2 --presto-ucx=ib
}

@test "a run folder that only root could write" {
  mkdir -m 755 roots
  refused run-folder-unusable -N2 --presto-workers=2 --presto-dir=roots/run
  is "$(ls -A roots)" ""
}

@test "a Slurm that lacks a function of its own options refuses our steps, and runs the others" {
  sed 's/slurm_option_isset/slurm_option_gone_/' "$PLUGIN" > other.so
  chmod 755 other.so
  echo "required $PWD/other.so" > "$CLUSTER/plugstack.conf"
  refused slurm-unsupported -N1 --presto-workers=1
  user srun -N1 true
  is "$status" 0
}
