# shellcheck shell=bash

# needs_only_old_glibc PROGRAM: it loads nothing but glibc, and asks for no version of it after 2.28.
needs_only_old_glibc() {
  local libraries versions
  libraries=$(readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
  versions=$(readelf --version-info "$1" | sed -n '/^Version needs/,$s/.* Name: \([^ ]*\).*/\1/p')
  grep -qx libc.so.6 <<< "$libraries" && grep -qx GLIBC_2.17 <<< "$versions" || return
  ! grep -Evx 'lib(c|m|dl|pthread|rt)\.so\.[0-9]|ld-linux.*' <<< "$libraries" &&
    ! grep -Evx 'GLIBC_2\.([0-9]|1[0-9]|2[0-8])(\.[0-9]+)?' <<< "$versions"
}
