#!/usr/bin/env bats
# The plugin is loaded into every srun and slurmstepd of a cluster, so it may bring nothing else along.

setup() { plugin=$PRESTO_STAGE/lib/spank-presto/spank_presto.so; }

@test "the plugin exports only what SPANK looks up" {
  exported=$(nm --dynamic --defined-only --format=just-symbols "$plugin")
  grep -qx slurm_spank_task_init <<< "$exported"
  grep -qx plugin_version <<< "$exported"
  run grep -Evx 'slurm_spank_[a-z_]+|plugin_(name|type|version)|spank_plugin_version|spank_options' <<< "$exported"
  [ "$output" = "" ]
}

@test "the plugin loads neither hwloc, UCX nor verbs, nor anything beyond the run time" {
  libraries=$(ldd "$plugin" | awk '$2 == "=>" { sub(/\.so.*/, "", $1); print $1 }')
  grep -qx libc <<< "$libraries"
  run grep -Evx 'lib(c|m|dl|pthread|atomic|gcc_s|stdc\+\+)' <<< "$libraries"
  [ "$output" = "" ]
}

@test "the plugin has no code of hwloc, UCX or verbs" {
  run grep -E '^(hwloc|uc[pst]|ibv|rdma)_' < <(nm --format=just-symbols "$plugin")
  [ "$output" = "" ]
}

@test "the plugin has no JSON, and neither plans, probes nor renders" {
  symbols=$(nm --demangle --format=just-symbols "$plugin")
  grep -q presto::Relay:: <<< "$symbols"
  run grep -E 'nlohmann|presto::(prepare|render_worker_config|judge_step|ProbeSession)\b' <<< "$symbols"
  [ "$output" = "" ]
}

@test "the agent needs no library, and does nothing when it is run by hand" {
  agent=$PRESTO_STAGE/libexec/spank-presto/presto-agent
  [[ $(readelf --dynamic "$agent") != *NEEDED* ]]
  run "$agent"
  [[ $status = 2 && $output == *"not meant to be run by hand"* ]]
}

@test "the plugin stays mapped once loaded, and does not make its host's stack executable" {
  readelf --dynamic "$plugin" | grep -q NODELETE
  [ "$(readelf --segments --wide "$plugin" | awk '$1 == "GNU_STACK" { print $7 }')" = RW ]
}
