# shellcheck shell=bash disable=SC2154 # bats' `run` sets status and output
# For the .bats files here. They run on the host, and all share the two guests of tests/rigs/slurm-in-vms.sh.

bats_require_minimum_version 1.5.0

setup() {
  cd "$(mktemp -d "$WORK/test.XXXXXX")" || return
  chown --reference "$WORK" .
  repairs=()
}

teardown() {
  local repair
  rails routed
  for repair in "${repairs[@]}"; do on-guest vm2 sh -c "$repair"; done
}

# break_vm2 SCRIPT REPAIR: as root, until the test ends.
break_vm2() {
  repairs+=("$2")
  on-guest vm2 sh -c "$1"
}

# user vmK COMMAND...: as the ordinary user; sets $status and $output like `run`.
user() {
  run on-guest --user "$@"
  printf '$ %s\n%s\n(exit %s)\n' "${*:2}" "$output" "$status" # bats shows this if the test fails
}

# launch SRUN_ARGUMENT...: emulated nodes on a busy host need more than the default time.
launch() { user vm1 srun --presto-timeout=120 "$@"; }

# lines_with TEXT: how many lines of $output hold TEXT.
lines_with() { grep -cF -- "$1" <<< "$output" || true; }

# refused SRUN_OPTION...: srun exits non-zero and starts no worker anywhere.
refused() {
  launch "$@" touch worker-ran
  [ "$status" -ne 0 ]
  [ "$status" -ne 124 ]
  [ ! -e worker-ran ]
}
