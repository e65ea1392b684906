#!/usr/bin/env bats
# `cmake --install` into a prefix, and the unit, manual and completion that come with it.

bats_require_minimum_version 1.5.0

setup_file() {
  export build=${PRESTO_STAGE%/stage} prefix=$BATS_FILE_TMPDIR/prefix source=$BATS_TEST_DIRNAME/../..
  cmake --install "$build" --prefix "$prefix" > "$BATS_FILE_TMPDIR/log"
  PATH=$prefix/bin:$PATH
}

commands() { presto-slots --help | sed -n '/^subcommands:/I,$s/^  \([a-z][a-z-]*\).*/\1/p'; }

# options_in_help PROGRAM [COMMAND]
options_in_help() { "$@" --help | grep -Eo '^ +(-[a-z], *)?--[a-z-]+' | grep -Eo -e '--.*' | grep -vx -e --help; }

# page NAME: as plain text.
page() {
  command -v scdoc > /dev/null || skip "scdoc is not installed"
  run -0 --separate-stderr groff -man -ww -Tascii -P-cbou -rLL=500n "$prefix/share/man/man${1##*.}/$1"
}

# completions WORD...: what Tab offers after `presto-slots WORD...`.
completions() {
  # shellcheck source=etc/presto-slots.bash
  . "$prefix/share/bash-completion/completions/presto-slots"
  COMP_WORDS=(presto-slots "$@") COMP_CWORD=$#
  _presto_slots presto-slots "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
  echo "${COMPREPLY[*]}"
}

@test "every file goes below the prefix, and nothing of the tests does" {
  run -1 grep -Ev "^-- (Install configuration: .*|(Installing|Up-to-date): $prefix/.*|Set .* path of .*)\$" \
    "$BATS_FILE_TMPDIR/log"
  cd "$prefix"
  [ "$(echo *)" = "bin lib libexec sbin share" ]
  ls share/spank-presto/{helperd.toml,aws/launch-template.json,sbatch} libexec/spank-presto/presto-probe
  ls share/doc/spank-presto/placement.{md,svg}
}

@test "the unit and the line for plugstack.conf name the prefix that was installed to" {
  grep -x "required $prefix/lib/spank-presto/spank_presto.so" "$prefix/share/spank-presto/plugstack.conf"
  grep -x "ExecStart=$prefix/sbin/presto-helperd" "$prefix/lib/systemd/system/presto-helperd.service"
}

@test "the programs find their probe and plugin wherever the prefix is moved" {
  moved="$BATS_TEST_TMPDIR/another place"
  cp -a "$prefix" "$moved"
  run -0 "$moved/bin/presto-slots" check --image --ucx tcp
  rm "$moved/libexec/spank-presto/presto-probe"
  run -1 "$moved/bin/presto-slots" check --image --ucx tcp
  [[ $output == *"cannot run $moved/libexec/spank-presto/presto-probe"* ]]
  echo ClusterName=test > "$moved/slurm.conf"
  SLURM_CONF=$moved/slurm.conf run -1 "$moved/bin/presto-slots" doctor --login
  [[ $output == *"'required $moved/lib/spank-presto/spank_presto.so'"* ]]
}

@test "systemd accepts the unit without a remark, and rates its exposure below 2 of 10" {
  command -v systemd-analyze > /dev/null || skip "systemd is not installed"
  unit=$prefix/lib/systemd/system/presto-helperd.service
  run -0 systemd-analyze verify --man=no --recursive-errors=no "$unit"
  [[ $output != *presto-helperd* ]]
  systemd-analyze security --offline=yes --threshold=19 "$unit"
  grep -x RuntimeDirectoryPreserve=yes "$unit"
}

@test "presto-slots(1) has every command, with every option" {
  page presto-slots.1
  for command in $(commands); do
    section=$(sed -n "/^   $command\$/,/^ \{0,3\}[a-zA-Z]/p" <<< "$output")
    for option in $(options_in_help presto-slots "$command"); do grep -E -e "^ +(-[a-z], *)?$option( |\$)" <<< "$section"; done
  done
  commands | grep -x doctor
  [[ $output == *"cluster run"*--wrapper*"cluster status"* ]]
}

@test "presto-helperd(8) has every option" {
  page presto-helperd.8
  [ "$(grep -Eo '^ {5,7}--[a-z-]+' <<< "$output" | tr -d ' ' | sort)" = \
    "$(options_in_help "$prefix/sbin/presto-helperd" | sort)" ]
}

@test "spank-presto(7) has the options of the option table, and no others" {
  page spank-presto.7
  table=$(sed -n '/ option_table{{/,/^}};/s/^    {"\([a-z-]*\)",.*/--presto-\1/p' "$source/common/model/options.cpp")
  [ "$(grep -Eo '^ {5,7}--presto-[a-z-]+' <<< "$output" | tr -d ' ' | sort)" = "$(sort <<< "$table")" ]
}

@test "helperd.toml(5) has every key that the reader knows" {
  page helperd.toml.5
  echo 'no_such_setting_at_all = 1' > "$BATS_TEST_TMPDIR/bad.toml"
  known=$(presto-slots doctor --config "$BATS_TEST_TMPDIR/bad.toml" | sed -n 's/.*The keys are \(.*\)\.$/\1/p')
  [ -n "$known" ]
  known=${known/ and the tables/} known=${known/ and/}
  for key in ${known//,/}; do grep -F "$key" <<< "$output"; done
}

@test "completion offers every command and every option" {
  [ "$(completions '')" = "$(commands | xargs) --help --version" ]
  for command in $(commands | grep -vx cluster); do
    [ "$(completions "$command" --)" = "--help $(options_in_help presto-slots "$command" | xargs)" ]
  done
  for command in run up status down; do
    [ "$(completions cluster $command --)" = "--help $(options_in_help presto-slots cluster $command | xargs)" ]
  done
}

@test "completion offers an option's choices, and leaves files and a worker's command line to Bash" {
  [ "$(completions plan --ucx '')" = "efa ib roce tcp nvlink auto off" ]
  [ "$(completions plan --presto-bind = s)" = socket ]
  [ "$(completions plan --gpus =)" = "auto off" ]
  [ "$(completions doctor --json --lo)" = --login ]
  [ "$(completions plan --topology '')" = "" ]
  [ "$(completions cluster '')" = "down keep-queries restart run status up --help" ]
  [ "$(completions cluster up --kind '')" = "cpu gpu" ]
  [ "$(completions exec -- --)" = "" ]
}
