#!/usr/bin/env bats
# rig: NODES=1
# The defaults on the plugin's line in plugstack.conf hold for srun, plan, exec and check alike.

load cluster

# in_a_step ARGUMENT...: presto-slots, as the one task of a step that has the whole node.
in_a_step() { user srun -n1 --exclusive presto-slots "$@"; }

@test "srun, plan and exec give the same CPUs under a default of bind=off" {
  plugin_arguments bind=off ucx=off
  workers --presto-workers=2 --cpu-bind=none
  local of_srun
  of_srun=$(seen PRESTO_CPUS)
  is "$(seen AFFINITY)" "$of_srun"
  is "${of_srun% *}" "${of_srun#* }"
  in_a_step plan --workers 2 --json
  is "$(jq -r '[.slots[].cpus] | join(" ")' <<< "$output")" "$of_srun"
  workers -n2 --exclusive --cpu-bind=none presto-slots exec --
  is "$(seen PRESTO_CPUS) $(seen UCX_TLS)" "$of_srun - -"
}

@test "a default of ucx=efa holds for plan, exec and check, and an option beats it" {
  plugin_arguments ucx=efa
  refused rails-missing --presto-workers=1
  for command in plan check 'exec -- true'; do
    # shellcheck disable=SC2086 # the command has several words
    in_a_step $command
    is "$status $(lines_with '[rails-missing]')" "1 1"
  done
  in_a_step check --ucx=tcp
  is "$status" 0
}

@test "Java workers have no UCX under a default of ucx=efa" {
  plugin_arguments ucx=efa
  workers --presto-workers=1 --presto-engine=java
  is "$(seen UCX_TLS)" -
  workers -n1 presto-slots exec --engine java --
  is "$(seen UCX_TLS)" -
  in_a_step plan --engine java --json
  is "$(jq -r .fabric <<< "$output")" off
}

@test "a health check is not failed by defaults that do not bear on it, nor by a slip among them" {
  plugin_arguments etc=/srv/template
  in_a_step check --devices --ucx=tcp
  is "$status $(lines_with presto:)" "0 0"
  plugin_arguments bind=sockte
  in_a_step check --devices --ucx=tcp
  is "$status $(lines_with "warning: the site's defaults are left out") $(lines_with '[plugstack-invalid]')" "0 1 1"
}

@test "a configuration that cannot be read is named, and one that is absent is not" {
  echo "PlugStackConfig=$PWD/secret.conf" > slurm.conf
  install -m 600 /dev/null secret.conf
  user env SLURM_CONF="$PWD/slurm.conf" presto-slots plan --ucx=off
  is "$status $(lines_with '[plugstack-unreadable]')" "0 1"
  user env SLURM_CONF="$PWD/secret.conf" presto-slots plan --ucx=off
  is "$status $(lines_with '[slurm-conf-unreadable]')" "0 1"
  user env SLURM_CONF="$PWD/absent.conf" presto-slots plan --ucx=off
  is "$status $(lines_with "the site's defaults")" "0 0"
}
