# shellcheck shell=bash disable=SC2154 # bats' `run` and node.bash set variables
# For the tests of presto-slots check and fabric: each gets a node of its own, with the stage at /mnt.

bats_require_minimum_version 1.5.0
load ../stress/node

doubles=$BATS_TEST_DIRNAME/../doubles

setup() {
  unset "${!UCX_@}" LD_LIBRARY_PATH
  make_node "$BATS_TEST_TMPDIR"
  variables=()
}

teardown() { end_node; }

# slots ARGUMENT...: presto-slots as an ordinary user, with $variables; sets $status and $output like `run`.
slots() { run timeout 100 "${as_alice[@]}" env "${variables[@]}" /mnt/bin/presto-slots "$@"; }

# sole_error CODE: exit status 1, for one error, which has this code and a fix.
sole_error() {
  [ "$status" = 1 ]
  [ "$(grep -c 'presto: error: ' <<< "$output")" = 1 ]
  [[ $output == *"[$1]"$'\n'"presto:   fix: "* ]]
}

# Puts conda-forge's UCX 1.22.0 at /run/conda.
mount_conda_ucx() {
  [ -n "${PRESTO_CONDA_UCX:-}" ] || skip "conda-forge's UCX is not here: PRESTO_CONDA_UCX is empty"
  node mount --bind --mkdir "$(readlink -f "$PRESTO_CONDA_UCX")" /run/conda
  # UCX also looks for modules where it was installed.
  node mount -t tmpfs none "$(readlink -f "$PRESTO_CONDA_UCX")"
}

use_conda_ucx() {
  mount_conda_ucx
  variables+=(LD_LIBRARY_PATH=/run/conda/lib)
}

# made_up_devices ARGUMENT...: efa-node.sh's, with UCX 1.22 on the doubles. Their switches are files in $wire.
made_up_devices() {
  [ -n "${PRESTO_CONDA_UCX:-}" ] || skip "conda-forge's UCX is not here: PRESTO_CONDA_UCX is empty"
  mkdir -m 755 "$BATS_TEST_TMPDIR/doubles"
  # shellcheck disable=SC2016 # for the inner shell
  CLUSTER=$BATS_TEST_TMPDIR/doubles PREFIX=$PRESTO_STAGE bash -ec '. "$0"; use_doubles' "$doubles/../slurm/efa.bash"
  node mount --bind --mkdir "$BATS_TEST_TMPDIR/doubles" /run/doubles
  node "$doubles/efa-node.sh" "$@"
  wire=/run/doubles/wire
  local libraries=/run/doubles/ucx/lib
  variables+=("WIRE=$wire" "LD_LIBRARY_PATH=$libraries" "LD_PRELOAD=$libraries/preload.so" "UCX_MODULE_DIR=$libraries/ucx")
}

# script_probe ANSWER...: see tests/doubles/scripted-probe.
script_probe() {
  node mount --bind "$doubles/scripted-probe" /mnt/libexec/spank-presto/presto-probe
  variables+=("SCRIPTED_PROBE=$*")
}

# put FILE LINE...: on the node.
put() { printf '%s\n' "${@:2}" | node install -m 644 /dev/stdin "$1"; }
