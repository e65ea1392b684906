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

@test "the plugin loads neither hwloc, UCX nor verbs, nor anything beyond the run time and libnuma" {
  libraries=$(ldd "$plugin" | awk '$2 == "=>" { sub(/\.so.*/, "", $1); print $1 }')
  grep -qx libc <<< "$libraries"
  run grep -Evx 'lib(c|m|dl|pthread|atomic|gcc_s|stdc\+\+|numa)' <<< "$libraries"
  [ "$output" = "" ]
}

@test "the plugin has no code of hwloc, UCX or verbs" {
  run grep -E '^(hwloc|uc[pst]|ibv|rdma)_' < <(nm --format=just-symbols "$plugin")
  [ "$output" = "" ]
}

@test "the plugin neither links libpmi2 nor expects its host to have it" {
  symbols=$(nm --format=just-symbols "$plugin")
  grep -qx slurm_spank_task_init <<< "$symbols"
  run grep -E '^PMI[2Xx]?_' <<< "$symbols"
  [ "$output" = "" ]
}

@test "the plugin stays mapped once loaded, and does not make its host's stack executable" {
  readelf --dynamic "$plugin" | grep -q NODELETE
  [ "$(readelf --segments --wide "$plugin" | awk '$1 == "GNU_STACK" { print $7 }')" = RW ]
}
