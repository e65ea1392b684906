#!/usr/bin/env bats
# What `presto-slots doctor` makes of Slurm's files. The plugin and Slurm's own plugins are the real ones.

bats_require_minimum_version 1.5.0

setup_file() {
  # bats' own folders are closed to other users, which doctor would report.
  prefix=$(mktemp -d /tmp/presto-doctor.XXXXXX)
  cp -r "$PRESTO_STAGE"/{bin,lib,libexec} "$prefix"
  chmod -R a+rX,go-w "$prefix"
  export prefix plugin=$prefix/lib/spank-presto/spank_presto.so
}

teardown_file() { rm -rf "$prefix"; }

setup() {
  umask 022
  mkdir "$prefix/etc$BATS_TEST_NUMBER"
  cd "$prefix/etc$BATS_TEST_NUMBER" || return
  export SLURM_CONF=$PWD/slurm.conf
  echo ClusterName=Test > slurm.conf
  echo "required $plugin" > plugstack.conf
}

# finds CODE...: doctor finds exactly these, each with a fix, and exits with 1 only for an error.
finds() {
  run --separate-stderr "${within[@]}" "$prefix/bin/presto-slots" doctor --login --json
  [ "$(jq -r '[.findings[].code] | join(" ")' <<< "$output")" = "$*" ]
  jq -e 'all(.findings[]; .fix != "")' <<< "$output"
  [ "$status" = "$(jq 'if any(.findings[]; .severity == "error") then 1 else 0 end' <<< "$output")" ]
}

# make_plugin FILE NAME SLURM_VERSION [CC_OPTION...]: a plugin that leaves a mark if its code ever runs. It says
# that it is of this version of spank-presto, or of $its_version.
make_plugin() {
  local version=${its_version:-$("$prefix/bin/presto-slots" --version | cut -d ' ' -f 2)}
  cc -shared -fPIC -o "$1" -DPRESTO_VERSION="\"$version\"" "$BATS_TEST_DIRNAME/../../packaging/version_note.c" \
    -x c - -x none "${@:4}" << END
#include <fcntl.h>
const char plugin_name[] = "$2", plugin_type[] = "spank";
const unsigned plugin_version = $3;
__attribute__((constructor)) static void mark(void) { creat("$PWD/plugin-ran", 0600); }
END
}

# Lists a copy of the installation in this folder, whose files are then $own_plugin and $probe.
list_own_copy() {
  cp -a "$prefix"/{lib,libexec} .
  own_plugin=$PWD/lib/spank-presto/spank_presto.so probe=$PWD/libexec/spank-presto/presto-probe
  echo "required $own_plugin" > plugstack.conf
}

this_slurm() { slurmd -V | sed -E 's/.* ([0-9]+)\.0?([0-9]+)\..*/\1 << 16 | \2 << 8/'; }

# make_library VERSION: private/libextra.so.1, whose one function has that version.
make_library() {
  mkdir -p private
  echo "$1 { extra; };" > extra.map
  echo 'void extra(void) {}' |
    cc -shared -fPIC -o private/libextra.so.1 -Wl,-soname,libextra.so.1,--version-script=extra.map -x c -
}

# plugin_with_library [CC_OPTION...]: lists a plugin that calls that library.
plugin_with_library() {
  list_own_copy
  make_library EXTRA_2
  echo 'void extra(void); void call(void) { extra(); }' > call.c
  make_plugin "$own_plugin" presto "$(this_slurm)" call.c private/libextra.so.1 "$@"
}

@test "a sound installation passes, and each pass is shown" {
  run -0 "$prefix/bin/presto-slots" doctor --login
  [ "$(grep -c '^presto: ok: ' <<< "$output")" = 10 ]
  [[ $output == *"listed once, at $PWD/plugstack.conf:1"* ]]
  [[ $output == *"built for this Slurm, $(slurmd -V | grep -Eo '[0-9]+\.[0-9]+')"* ]]
  [ "${lines[-1]}" = "presto: 10 checks: 10 ok, 0 with errors, 0 with warnings, 0 skipped" ]
}

@test "a plugin that is not listed gets the line to add" {
  echo "# required $plugin" > plugstack.conf
  finds plugin-not-listed
  rm plugstack.conf
  run -1 "$prefix/bin/presto-slots" doctor --login
  [[ $output == *$'[plugin-not-listed]\n'"presto:   fix: Add the line 'required $plugin' to $PWD/plugstack.conf."* ]]
}

@test "includes are followed through patterns, relative to the file that has them" {
  mkdir -p conf.d/deeper
  mv plugstack.conf conf.d/deeper/presto.conf
  printf '\tinclude  conf.d/*.conf # the rest\ninclude /nowhere/*\n' > plugstack.conf
  echo 'include deeper/*' > conf.d/a.conf
  ln -s /nowhere conf.d/dangling.conf
  finds
  [[ $output == *"conf.d/deeper/presto.conf:1"* ]]
}

@test "a second line is found, also under another name or in a file that is included twice" {
  ln -s "$plugin" renamed.so
  echo "optional $PWD/renamed.so" >> plugstack.conf
  finds plugin-listed-twice
  [[ $output == *"plugstack.conf:1 and $PWD/plugstack.conf:2"* ]]
  echo "required $plugin" > presto.inc
  printf 'include presto.inc\ninclude *.inc\n' > plugstack.conf
  finds plugin-listed-twice
}

@test "a loop of includes is an error and not a hang" {
  echo 'include other' >> plugstack.conf
  echo 'include ./plugstack.conf' > other
  finds plugstack-unreadable
  echo 'Include slurm.conf' >> slurm.conf
  finds slurm-conf-unreadable
}

@test "a line that Slurm ignores is a warning, which --strict makes a failure" {
  echo "Required /usr/lib/other.so" >> plugstack.conf
  finds plugstack-line-ignored
  run -1 "$prefix/bin/presto-slots" doctor --login --strict
}

@test "the plugin must be required, and its arguments valid" {
  echo "required $plugin ucx=efa timeout=60 verbose" > plugstack.conf
  finds
  echo "optional $plugin ucx=ethernet" > plugstack.conf
  finds plugin-optional plugstack-invalid
  [[ $output == *"'ucx=ethernet' at $PWD/plugstack.conf:1"* ]]
}

@test "the plugin must come after pyxis, in the order of the included files' names" {
  mkdir d
  mv plugstack.conf d/presto.conf
  echo 'include d/*' > plugstack.conf
  echo 'required /usr/lib/slurm/spank_pyxis.so' > d/pyxis.conf
  finds plugin-before-pyxis
  mv d/presto.conf d/spank-presto.conf
  finds
}

@test "a plugin for another Slurm is named with both releases, and its code does not run" {
  make_plugin "$prefix/lib/spank-presto/old.so" presto 0x140b09
  chmod 644 "$prefix/lib/spank-presto/old.so"
  echo "required $prefix/lib/spank-presto/old.so" > plugstack.conf
  finds plugin-wrong-slurm
  [[ $output == *"built for Slurm 20.11, but this is Slurm $(slurmd -V | grep -Eo '[0-9]+\.[0-9]+')"* ]]
  [ ! -e plugin-ran ]
}

@test "a library that the loader does not find is named, also where this shell's LD_LIBRARY_PATH has it" {
  plugin_with_library
  finds plugin-library-missing
  [[ $output == *"stops every job"*"libextra.so.1 is not found"*"Install the library"* ]]
  LD_LIBRARY_PATH=$PWD/private finds plugin-library-missing
  [[ $output == *"Only this shell's LD_LIBRARY_PATH finds it"* ]]
  [ ! -e plugin-ran ]
}

@test "a library that is closed to users, open to changes, too old or damaged is named" {
  plugin_with_library -Wl,-rpath,"$PWD/private"
  finds
  chmod 700 private
  finds plugin-library-missing
  [[ $output == *"Run chmod o+x $PWD/private."* ]]
  chmod 777 private
  finds plugin-writable
  chmod 755 private
  make_library EXTRA_1
  finds plugin-library-missing
  [[ $output == *"libextra.so.1: version "?EXTRA_2?" not found"* ]]
  for size in 5000 10; do
    truncate -s $size private/libextra.so.1
    finds plugin-library-missing
  done
  [ ! -e plugin-ran ]
}

@test "a plugin or probe of another version is named, also when stripped" {
  list_own_copy
  strip "$own_plugin" "$probe"
  finds
  its_version=7.10.0 make_plugin "$own_plugin" presto "$(this_slurm)"
  finds version-mismatch
  [[ $output == *"the plugin $own_plugin is version 7.10.0, and presto-slots is"* ]]
  objcopy --remove-section .note.spank-presto "$probe"
  finds version-mismatch
  [[ $output == *"7.10.0, the probe $probe is version unknown, and"* ]]
}

@test "a plugin for another kind of machine is named" {
  list_own_copy
  printf '\x02' | dd of="$own_plugin" bs=1 seek=18 conv=notrunc status=none # e_machine: SPARC
  finds plugin-unloadable
  [[ $output == *"not a Slurm plugin for this machine"* ]]
}

@test "where Slurm's own plugins are not found, its release is not guessed" {
  echo "PluginDir=$PWD" >> slurm.conf
  finds slurm-not-found
}

@test "a plugin that is absent, cut short or something else is named" {
  file=$prefix/lib/spank_presto.so
  echo "required $file" > plugstack.conf
  finds plugin-unloadable
  for size in 0 10 64 5000 $(($(stat -c %s "$plugin") - 2500)); do
    head -c "$size" "$plugin" | install -m 644 /dev/stdin "$file"
    finds plugin-unloadable installation-incomplete
  done
  install /bin/true "$file"
  finds plugin-unloadable installation-incomplete
}

@test "a plugin that users cannot read, or can replace, is named" {
  chmod 600 "$plugin"
  finds plugin-unloadable
  chmod 646 "$plugin"
  finds plugin-writable
  chmod 644 "$plugin"
}

@test "a probe that users cannot run, that they can replace, or that is cut short is named" {
  list_own_copy
  chmod 744 "$probe"
  finds probe-cannot-run
  [[ $output == *"Run chmod o+x $probe."* ]]
  chmod 757 "$probe"
  finds plugin-writable
  [ "$status" = 1 ]
  chmod 755 "$probe"
  for size in 5000 0; do
    truncate -s $size "$probe"
    finds installation-incomplete
  done
}

@test "a plugstack file or folder that users cannot read, or can change, is named though root asks" {
  mkdir d real
  mv plugstack.conf real/presto.conf
  ln -s ../real/presto.conf d
  echo 'include d/*.conf' > plugstack.conf
  for path in plugstack.conf real/presto.conf d; do
    chmod o-r $path
    finds plugstack-unreadable
    [[ $output == *"Run chmod o+r $PWD/$path."* ]]
    chmod o+rw $path
    finds plugin-writable
    [[ $status == 1 && $output == *"every user can change $PWD/$path,"* ]]
    chmod o-w $path
  done
  chmod 700 real
  finds plugstack-unreadable
}

@test "of other users, only SlurmUser may own plugstack.conf" {
  chown nobody plugstack.conf
  finds plugin-writable
  [ "$status" = 0 ]
  echo SlurmUser=nobody >> slurm.conf
  finds
}

@test "site defaults that contradict each other are named, but not one that a step can complete" {
  for defaults in 'rails=a,b address=x,y,z' 'engine=java verify=fabric' 'ucx=off rails=a'; do
    echo "required $plugin $defaults" > plugstack.conf
    finds plugstack-invalid
  done
  [[ $output == *"--presto-ucx=off uses none, by the site's defaults at $PWD/plugstack.conf:1"* ]]
  echo "required $plugin etc=/srv/presto rails=a,b" > plugstack.conf
  finds
}

@test "a helperd.toml that only root can read is an error" {
  install -m 600 /dev/null helperd.toml
  run -1 "$prefix/bin/presto-slots" doctor --socket "$PWD/none" --config helperd.toml
  [[ $output == *"[config-unreadable]"*"Run chmod o+r $PWD/helperd.toml."* ]]
}

@test "slurm.conf is read as Slurm reads it: any case, Include, %c, continued lines, the last value" {
  mv plugstack.conf "the stack"
  printf 'PlugStackConfig=/nowhere\ninclude %%c.conf\n#PlugStackConfig=/nor/here\n' >> slurm.conf
  printf 'MpiDefault=none plugstackconfig = \\\n  "%s/the stack" # a comment' "$PWD" > test.conf
  finds
  rm test.conf
  finds slurm-conf-unreadable
}

@test "a bare name is looked up in PluginDir" {
  own=$(readlink -f "$(command -v srun)")
  own=$(find "${own%/*/*}"/lib* -name auth_munge.so -print -quit)
  echo 'required spank_presto.so' > plugstack.conf
  finds plugin-unloadable
  echo "PluginDir=${own%/*}:${plugin%/*}" >> slurm.conf
  finds
}

@test "without SLURM_CONF the default place comes first, and then the configless copy" {
  mkdir -p etc run/slurm/conf
  within=(env -u SLURM_CONF unshare --mount sh -c 'mount --bind etc /etc/slurm; mount --bind run /run; exec "$@"' sh)
  finds slurm-conf-unreadable
  cp slurm.conf run/slurm/conf
  finds plugin-not-listed
  [[ $output == *"on the controller"* ]]
  cp slurm.conf plugstack.conf etc
  finds
  [[ $output == *"/etc/slurm/plugstack.conf:1"* ]]
}
