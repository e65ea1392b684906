# shellcheck shell=bash
# ./dev lint: every C++ file and script, tests too.

source_files() { find dev .ci common spank helperd etc packaging docs tests -type f "$@"; }

shell_scripts() {
  # shellcheck disable=SC2016 # awk's
  source_files -exec awk 'FNR == 1 && /^#!.*(sh|bats)$|^# shellcheck shell=/ { print FILENAME } { nextfile }' {} +
}

# The build's translation units hold every file but the fuzz targets, which only clang builds. From release 22
# clang-tidy leaves out the system's headers, which halves its time.
run_clang_tidy() {
  local tidy=(clang-tidy-22 --quiet --config-file=.clang-tidy)
  [ -e build/dev/build.ninja ] || configure dev
  {
    jq -r '.[] | "-p build/dev \(.file)"' build/dev/compile_commands.json
    printf '%s -- -std=c++20 -I.\n' tests/fuzz/*.cpp
  } | xargs -P "$(nproc)" -L 1 "${tidy[@]}" --extra-arg=-Wno-error 2> >(grep -v 'warnings generated' >&2)
}

# Two types of one name in different files link without a word, and then share each other's functions.
type_names_are_unique() {
  ! source_files -name '*.[ch]pp' -exec grep -hoP '^(class|struct) \K\w+(?= *(\{|:[^:]))' {} + | sort | uniq -d |
    sed 's/^/two types are named /' | grep .
}

lint() {
  local status=0
  install_packages build cluster lint
  echo "== clang-format"
  source_files -name '*.[ch]pp' -exec clang-format-14 --dry-run --Werror {} + || status=1
  type_names_are_unique || status=1
  echo "== shellcheck"
  shell_scripts | xargs -P "$(nproc)" -n 20 shellcheck -x || status=1
  echo "== clang-tidy"
  run_clang_tidy || status=1
  return $status
}
