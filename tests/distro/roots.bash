# shellcheck shell=bash
# Makes two Debian 13 roots from one bootstrap, and keeps them for the next run: `clean` has Slurm and what
# the tests call, `build` has the compiler and libraries as well.

suite=trixie
roots=$PRESTO_CACHE/$suite

bootstrap() {
  local root=$1 source
  source=$(package_source)
  mkdir -p "$root"/etc/{dpkg/dpkg.cfg.d,apt/apt.conf.d} "$root/usr/sbin"
  echo force-unsafe-io > "$root/etc/dpkg/dpkg.cfg.d/throw-away"
  {
    echo 'APT::Install-Recommends "false"; Acquire::Languages "none"; Acquire::Retries "3";'
    apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-Date|Check-Valid-Until)' || true
  } > "$root/etc/apt/apt.conf.d/throw-away"
  unshare --mount debootstrap --variant=minbase "$suite" "$root" "$source"
  printf '#!/bin/sh\nexit 101\n' > "$root/usr/sbin/policy-rc.d"
  chmod +x "$root/usr/sbin/policy-rc.d"
  tests/distro/enter-root --keep "$root" -- apt-get update
}

# make_root NAME FROM PACKAGE...: FROM is another root, or - for a bootstrap.
make_root() {
  local root=$roots/$1 from=$2
  shift 2
  if [ "$(cat "$root.packages" 2> /dev/null)" = "$*" ]; then return; fi
  rm -f "$root.packages"
  if [ ! -e "$root.made" ]; then
    rm -rf --one-file-system "$root"
    if [ "$from" = - ]; then bootstrap "$root"; else cp -a "$roots/$from" "$root"; fi
    touch "$root.made"
  else
    tests/distro/enter-root --keep "$root" -- apt-get update
  fi
  tests/distro/enter-root --keep "$root" -- sh -ec 'apt-get install -y "$@"; apt-get clean' sh "$@"
  echo "$*" > "$root.packages"
}
