#!/usr/bin/env bats
# rig: NODES=2
# The probe in images whose glibc is as old as 2.28, that of EL8. $PRESTO_OLD_GLIBC has the real one.

load cluster
load ../old_glibc/symbols

needs_old_glibc() { [ -n "${PRESTO_OLD_GLIBC:-}" ] || skip "glibc 2.28 is not here: PRESTO_OLD_GLIBC is empty"; }

on_old_glibc() { LD_BIND_NOW=1 "$PRESTO_OLD_GLIBC/ld-2.28.so" --inhibit-cache --library-path "$PRESTO_OLD_GLIBC" "$@"; }

# symbols_of LIBRARY...: NAME@VERSION of all that they define.
symbols_of() { nm --dynamic --defined-only --with-symbol-versions "$@" | grep -o '[^ ]*@GLIBC_2.*' | sed s/@@/@/ | sort -u; }

stubs() { echo "$PRESTO_STAGE/../helperd/probe/glibc/stubs"; }

@test "the programs that run in images need no library but glibc, and no version of it after 2.28" {
  for program in "$PREFIX"/libexec/spank-presto/presto-{probe,start}; do needs_only_old_glibc "$program"; done
  run ! needs_only_old_glibc "$PREFIX/bin/presto-slots"
}

@test "a call of a newer function does not link" {
  printf 'int %s(void); void start(void) { %s(); }\n' close_range{,} > newer.c
  run ! cc -shared -fPIC -Wl,-z,defs -L"$(stubs)" newer.c
  [[ $output == *"undefined reference to "?close_range* ]]
  sed s/close_range/getentropy/g newer.c > older.c
  cc -shared -fPIC -Wl,-z,defs -L"$(stubs)" older.c
}

@test "glibc 2.28 has every symbol that the probe could be linked to" {
  needs_old_glibc
  symbols_of "$(stubs)"/*.stub > offered
  grep -q ^dlopen@ offered
  symbols_of "$PRESTO_OLD_GLIBC"/{ld,libc,libm,libdl,libpthread,librt}-2.28.so > real
  is "$(comm -23 offered real)" ""
}

@test "constructors, exceptions, threads and the newer functions work on glibc 2.28 and on this machine's" {
  "$PREFIX/tests/old-glibc-user"
  needs_old_glibc
  on_old_glibc "$PREFIX/tests/old-glibc-user"
}

@test "an image with only glibc 2.28 and UCX has its fabric proved, and is refused without that UCX" {
  needs_old_glibc
  [ -n "${PRESTO_CONDA_UCX:-}" ] || skip "conda-forge's UCX is not here: PRESTO_CONDA_UCX is empty"
  mkdir -p image/{bin,lib64,etc,opt/ucx,proc,sys,dev,tmp,work}
  cp -L "$PRESTO_OLD_GLIBC"/{ld-linux-x86-64.so.2,lib{c,m}.so.6,libdl.so.2,libpthread.so.0,librt.so.1} image/lib64
  cp -a "$PRESTO_CONDA_UCX"/lib/lib{ucp,uct,ucs,ucm,gcc_s}.so* image/opt/ucx
  cp /bin/busybox image/bin/true
  printf '%s\n' PATH=/bin LD_LIBRARY_PATH=/opt/ucx > image/etc/environment
  chown -R tester: image
  printf 'required %s\n' "$PREFIX/tests/enter_root.so" "$PLUGIN" > "$CLUSTER/plugstack.conf"
  step=(srun -N2 --container-image="$PWD/image" --container-mounts="$PWD:/work" --presto-workers=2 --presto-ucx=tcp
    --presto-verify=fabric --presto-dir=/work/run true)
  user "${step[@]}"
  [ "$status" = 0 ]
  grep -q '/opt/ucx/libucp' run/step.json
  # The probe learns of an absent library from an exception.
  rm image/opt/ucx/libucp*
  user "${step[@]}"
  [ "$status" != 0 ]
  [ "$(lines_with '[ucx-missing]')" = 1 ]
}
