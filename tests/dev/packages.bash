# shellcheck shell=bash
# Installs what ./dev needs from Debian, without starting any service.

# as_root COMMAND...: namespaces, guests and apt need root.
as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  else
    sudo --preserve-env=PRESTO_STAGE,PRESTO_CACHE,PRESTO_CONDA_UCX,PRESTO_OLD_GLIBC,PRESTO_TOPOLOGIES \
      env "PATH=$PATH" "$@"
  fi
}

# packages_for PURPOSE
packages_for() {
  case $1 in
    build)
      echo g++ cmake ninja-build pkg-config scdoc libslurm-dev libhwloc-dev libhwloc-plugins \
        libucx-dev libibverbs-dev libfmt-dev nlohmann-json3-dev libtomlplusplus-dev \
        libcli11-dev libcurl4-openssl-dev libsystemd-dev libnftables-dev catch2
      ;;
    cluster) echo slurmctld slurmd slurm-client munge iproute2 ibverbs-providers ucx-utils jq curl procps ;;
    test) cat tests/packages.txt ;;
    arm) [ "$(uname -m)" = aarch64 ] || echo g++-aarch64-linux-gnu qemu-user ;;
    bench) echo numactl socat time ;;
    package) echo debhelper rpm ;;
    lint) echo clang-format-14 clang-tidy-22 shellcheck ;;
  esac
}

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2> /dev/null)" = installed ]; }

# Prints the prefix of a Slurm on the PATH that is not Debian's, if there is one.
foreign_slurm() {
  local program
  program=$(command -v srun || command -v slurmd) && program=$(readlink -f "$program") || return 0
  dpkg-query -S "$program" 2> /dev/null | grep -qE '^(slurm-client|slurmd):' || echo "${program%/*/*}"
}

# Debian starts and enables a service when it installs it. The test cluster runs its own munged and Slurm, so
# a policy that forbids starting stands while apt runs, and what is new here is disabled.
install_without_services() {
  local service services=()
  for service in munge slurmctld slurmd; do is_installed $service || services+=("$service"); done
  # shellcheck disable=SC2016 # for the inner shell
  as_root bash -ec '
    if [ ! -e /usr/sbin/policy-rc.d ]; then
      trap "rm /usr/sbin/policy-rc.d" EXIT
      printf "#!/bin/sh\nexit 101\n" > /usr/sbin/policy-rc.d
      chmod +x /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove "$@" > /dev/null
  ' bash "$@"
  for service in "${services[@]}"; do
    if is_installed "$service"; then as_root rm -f "/etc/systemd/system/multi-user.target.wants/$service.service"; fi
  done
}

# install_packages PURPOSE...: a Slurm that the machine has of its own is used, and Debian's left out.
install_packages() {
  local purpose package slurm missing=()
  slurm=$(foreign_slurm)
  if [ -n "$slurm" ]; then
    echo "== using the Slurm in $slurm"
    export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:-$slurm} PATH=$PATH:$slurm/sbin
  fi
  for purpose in "$@"; do
    for package in $(packages_for "$purpose"); do
      [[ -n $slurm && $package == @(*slurm*|libpmi2*) ]] || is_installed "$package" || missing+=("$package")
    done
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "== installing ${missing[*]}"
  install_without_services "${missing[@]}"
}
