#!/usr/bin/env bats
# The aarch64 build under qemu-user; tests/arm/run starts it.

bats_require_minimum_version 1.5.0
load ../old_glibc/symbols

setup() { stage=$ARM_BUILD/stage; }

on_arm() { qemu-aarch64 -L "$ARM_SYSROOT" "$@"; }

# The launch simulation is slow under qemu, and runs natively in two other suites.
@test "the unit tests pass on aarch64" {
  PRESTO_DRAWS_PERCENT=15 run -0 on_arm "$ARM_BUILD/tests/unit/unit-tests" '~simulation*'
  [[ $output == *"All tests passed"* ]]
}

@test "plan on aarch64 puts each GPU of a g7e beside its EFA device" {
  run -0 --separate-stderr on_arm "$stage/bin/presto-slots" plan --config "$BATS_TEST_DIRNAME/../../etc/helperd.toml" \
    --topology "$BATS_TEST_DIRNAME/../fixtures/synthetic-g7e.48xlarge.xml" --workers 8 --ucx efa --json
  [ "$(jq -r '.slots[].env.UCX_NET_DEVICES | split(":")[0]' <<< "$output" | xargs)" = \
    "$(printf 'rdmap%ss0\n' 145 145 162 162 179 179 196 196 | xargs)" ]
}

@test "doctor on aarch64 accepts the plugin and probe of its own build" {
  cd "$BATS_TEST_TMPDIR"
  echo ClusterName=test > slurm.conf
  echo "required $stage/lib/spank-presto/spank_presto.so" > plugstack.conf
  SLURM_CONF=$PWD/slurm.conf run --separate-stderr on_arm "$stage/bin/presto-slots" doctor --login --json
  [ "$(jq -r '.checks[] | select(.name == "plugin-version").result' <<< "$output")" = ok ]
}

@test "the probe for aarch64 starts, and needs no glibc after 2.28" {
  LD_BIND_NOW=1 run -2 on_arm "$stage/libexec/spank-presto/presto-probe"
  [[ $output == "presto-probe is run by"* ]]
  needs_only_old_glibc "$stage/libexec/spank-presto/presto-probe"
  run -0 on_arm "$stage/tests/old-glibc-user"
}
