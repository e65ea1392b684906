# shellcheck shell=bash
# The test suites of ./dev test. Each takes the files or test names to run, or none for all, and prints TAP.

# shellcheck source=tests/dev/lanes.bash
. tests/dev/lanes.bash

# The suites run the optimised build that is shipped. PRESTO_BUILD=dev is quicker to build while editing.
tested_build=${PRESTO_BUILD:-optimised}

# run_catch PROGRAM [NAME...]: Catch2 would count assertions, so this gives a line of TAP for each test.
run_catch() {
  local report=$1.xml status=0
  "$@" --reporter xml --out "$report" || status=$?
  awk -F '"' '/<TestCase / { name = $2 } /<Warning>/ { getline; sub(/^ */, ""); skip = " # skip " $0 }
    /<OverallResult / { print ($2 == "true" ? "ok" : "not ok"), ++count, name skip; skip = "" }' "$report"
  [ $status = 0 ] || "$@"
  return $status
}

suite_unit() { run_catch "build/$tested_build/tests/unit/unit-tests" "$@"; }

suite_sanitize() {
  build sanitize unit-tests presto-agent &&
    PRESTO_DRAWS_PERCENT=${PRESTO_DRAWS_PERCENT:-30} run_catch build/sanitize/tests/unit/unit-tests "$@"
}

suite_cli() {
  [ $# -gt 0 ] || set -- tests/cli
  as_root bats --tap --print-output-on-failure "$@"
}

run_on_slurm() {
  # shellcheck disable=SC2046 # a file's "# rig:" line holds settings of the rig
  as_root env NODES=3 $(sed -n 's/^# rig: //p' "$1") tests/rigs/slurm-nodes.sh bats --tap "$1"
}

suite_slurm() {
  [ $# -gt 0 ] || set -- tests/slurm/*.bats
  in_two_lanes run_on_slurm "$@"
}

# Steps on real Slurm, with presto-agent under ASan and UBSan in all its roles.
suite_agent() {
  local stage=$PWD/build/sanitize/mixed-stage agent=libexec/spank-presto/presto-agent
  [ $# -gt 0 ] || set -- tests/slurm/{record,verdict,etc}.bats
  build sanitize presto-agent > /dev/null && rm -rf "$stage" && cp -r "$PRESTO_STAGE" "$stage" &&
    cp "build/sanitize/stage/$agent" "$stage/$agent" && PRESTO_STAGE=$stage suite_slurm "$@"
}

suite_presto() {
  local demo count=0 status=0
  [ $# -gt 0 ] || set -- workers efa presto
  for demo in "$@"; do
    count=$((count + 1))
    as_root "tests/demo/$demo" && echo "ok $count ./dev demo $demo" && continue
    case $? in
      77) echo "ok $count ./dev demo $demo # skip micromamba is not installed" ;;
      *) echo "not ok $count ./dev demo $demo" && status=1 ;;
    esac
  done
  return $status
}

suite_vm() { as_root tests/vm/run "$@"; }
suite_distro() { as_root tests/distro/run "$@"; }
suite_arm() { tests/arm/run; }
suite_forky() { as_root tests/forky/run "$@"; }
suite_fuzz() { tests/fuzz/run "$@"; }

# Captures of real machines are not ours to ship. Without them, their test says that it is skipped.
find_topologies() {
  export PRESTO_TOPOLOGIES=${PRESTO_TOPOLOGIES-$(readlink -e ../shared/topologies)}
}

# Without micromamba, the tests of a second UCX say that they are skipped.
install_conda_ucx() {
  [ -z "${PRESTO_CONDA_UCX+set}" ] || return 0
  export PRESTO_CONDA_UCX=
  command -v micromamba > /dev/null || return 0
  PRESTO_CONDA_UCX=$PRESTO_CACHE/ucx-1.22.0
  [ -e "$PRESTO_CONDA_UCX/bin/ucx_info" ] || as_root micromamba create --yes --quiet \
    --root-prefix "$PRESTO_CACHE/mamba" --prefix "$PRESTO_CONDA_UCX" -c conda-forge ucx=1.22.0
}

# Without micromamba, the tests that run the probe on glibc 2.28 say that they are skipped.
install_old_glibc() {
  [ -z "${PRESTO_OLD_GLIBC+set}" ] || return 0
  export PRESTO_OLD_GLIBC=
  command -v micromamba > /dev/null && [ "$(uname -m)" = x86_64 ] || return 0
  PRESTO_OLD_GLIBC=$PRESTO_CACHE/sysroot-2.28/x86_64-conda-linux-gnu/sysroot/lib64
  [ -e "$PRESTO_OLD_GLIBC/libc.so.6" ] || as_root micromamba create --yes --quiet \
    --root-prefix "$PRESTO_CACHE/mamba" --prefix "$PRESTO_CACHE/sysroot-2.28" -c conda-forge sysroot_linux-64=2.28
}

# Without micromamba, the tests of Apptainer say that they are skipped.
install_apptainer() {
  command -v micromamba > /dev/null || return 0
  [ -e "$PRESTO_CACHE/apptainer-1.4.5/bin/apptainer" ] || as_root micromamba create --yes --quiet \
    --root-prefix "$PRESTO_CACHE/mamba" --prefix "$PRESTO_CACHE/apptainer-1.4.5" -c conda-forge apptainer=1.4.5
}

# In CI a run without micromamba would pass with EFA and Presto untested.
require_micromamba_in_ci() {
  [ "${CI:-}" = true ] || return 0
  command -v micromamba > /dev/null && [ -n "${PRESTO_CONDA_UCX-default}" ] && return 0
  echo "./dev: in CI no test may be skipped for want of micromamba. Put it on the PATH, and do not set" \
    "PRESTO_CONDA_UCX to nothing." >&2
  exit 1
}

prepare_suites() {
  require_micromamba_in_ci
  install_packages build cluster test arm
  find_topologies
  install_conda_ucx
  install_old_glibc
  install_apptainer
  export PRESTO_STAGE=$PWD/build/$tested_build/stage
}

run_one_suite() {
  declare -F "suite_$1" > /dev/null || refuse "there is no suite '$1'"
  prepare_suites
  case $1 in unit | cli | slurm | agent | vm | presto | forky) build "$tested_build" ;; esac
  "suite_$1" "${@:2}"
}

# run_in_turn SUITE...: each into its log, which is printed whole when the suite has ended.
run_in_turn() {
  local suite log start
  for suite in "$@"; do
    log=build/logs/$suite.log start=$SECONDS
    "suite_$suite" > "$log" 2>&1 < /dev/null &
    wait $! || grep -q '^not ok' "$log" || echo "not ok - the suite $suite did not run to its end" >> "$log"
    flock build/logs cat - "$log" <<< "== $suite, $((SECONDS - start)) s"
  done
}

# Suites that mostly wait run beside those that mostly compile, and ahead of them in priority.
run_every_suite() {
  local lane compiling=()
  prepare_suites
  rm -rf build/logs
  mkdir -p build/logs
  for lane in 'sanitize fuzz' distro arm; do
    # shellcheck disable=SC2086 # a list of words
    (renice -n 19 -p $BASHPID > /dev/null && run_in_turn $lane) &
    compiling+=($!)
  done
  build "$tested_build" || { wait "${compiling[@]}" && return 1; }
  run_in_turn unit cli slurm vm presto
  wait "${compiling[0]}" # the next suite uses its build
  run_in_turn agent
  wait "${compiling[@]:1}"
  echo "== all suites, $SECONDS s"
  # What the failures printed comes again, since a long log is often read only by its end.
  awk '!/^#/ { shown = /^not ok/ ? 40 : 0 } shown-- > 0 { print substr($0, 1, 600) }' build/logs/*.log
  grep -iE '^not ok|^ok .*# skip' build/logs/*.log || true
  awk '/^ok .*# [Ss][Kk][Ii][Pp]/ { skipped++; next } /^ok / { passed++ } /^not ok/ { failed++ }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 }' build/logs/*.log
}
