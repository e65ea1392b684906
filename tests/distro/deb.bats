#!/usr/bin/env bats
# The life of the deb, in order, in a throw-away root that has Slurm but no compiler. tests/distro/run starts it.

bats_require_minimum_version 1.5.0

link=/etc/slurm/plugstack.conf.d/spank-presto.conf

# in_cluster COMMAND...: on two nodes that read the system's own plugstack.conf.
in_cluster() {
  PREFIX=/usr PLUGSTACK='include /etc/slurm/plugstack.conf' "$BATS_TEST_DIRNAME/../rigs/slurm-nodes.sh" \
    timeout 120 "$@"
}

@test "it installs with its user, its enabled service, its manual and its entry for Slurm" {
  apt-get update
  apt-get install -y /opt/packages/*.deb
  [[ $(getent passwd spank-presto) == *:/nonexistent:/usr/sbin/nologin ]]
  (($(id -u spank-presto) < 1000))
  grep -x ExecStart=/usr/sbin/presto-helperd /etc/systemd/system/multi-user.target.wants/presto-helperd.service
  ls /usr/share/man/{man1/presto-slots.1,man5/helperd.toml.5,man7/spank-presto.7,man8/presto-helperd.8}.gz
  ls /usr/share/bash-completion/completions/presto-slots /etc/spank-presto/helperd.toml
  grep -x 'required /usr/lib/spank-presto/spank_presto.so' $link
  run -2 /usr/share/spank-presto/ucx/install --cuda 11 /opt/ucx
  [[ $output == *"no UCX build is pinned"*/usr/share/spank-presto/ucx* ]]
}

@test "an ordinary user's job starts sixteen workers on two nodes" {
  # shellcheck disable=SC2016 # for the workers' shells
  run -0 --separate-stderr in_cluster as-user srun -N2 --presto-workers=8 --presto-ucx=off \
    sh -c 'echo $PRESTO_WORKER_ID $PRESTO_INTERNAL_ADDRESS:$PRESTO_HTTP_PORT $(id -un)'
  expected=$(for id in {0..15}; do echo "$id 192.0.2.$((11 + id / 8)):$((10000 + id % 8 * 10)) tester"; done)
  [ "$(sort -n <<< "$output")" = "$expected" ]
}

@test "with Debian's UCX beside it, the packaged probe checks a TCP step" {
  apt-get install -y libucx0
  run -0 --separate-stderr in_cluster as-user srun -N2 --presto-workers=8 --presto-ucx=tcp printenv UCX_NET_DEVICES
  [ "$(grep -c eth0 <<< "$output")" = 16 ]
}

@test "doctor finds no error" {
  run -0 in_cluster on-node n1 presto-slots doctor
  [[ $output == *"listed once, at $link"*"ok: the libraries of the plugin"*"ok: the plugin and its probe are of"* ]]
}

@test "a reinstall keeps the admin's arguments" {
  sed -i 's/^required .*/& timeout=45/' /etc/spank-presto/plugstack.conf
  dpkg --install /opt/packages/*.deb
  grep ' timeout=45$' $link
}

@test "a newer Slurm is not even unpacked while the plugin is there" {
  cd "$BATS_TEST_TMPDIR"
  mkdir -p newer/DEBIAN
  printf '%s\n' 'Package: slurm-smd' 'Version: 99.05.0' 'Architecture: all' 'Maintainer: none' 'Description: empty' \
    > newer/DEBIAN/control
  dpkg-deb --build newer
  run -1 dpkg --unpack newer.deb
  [[ $output == *"spank-presto conflicts with slurm-smd"* ]]
  [ -e $link ]
}

@test "it stays off the list of a Slurm of another release that no package owns" {
  printf '#!/bin/sh\necho slurm 99.05.0\n' | install /dev/stdin "$BATS_TEST_TMPDIR/slurmd"
  PATH=$BATS_TEST_TMPDIR:$PATH run -0 dpkg --install /opt/packages/*.deb
  [[ $output == *"not listed with Slurm"*"this slurmd is 99.05"* ]]
  [ ! -L $link ]
  dpkg --install /opt/packages/*.deb
  [ -e $link ]
}

@test "after removal Slurm runs jobs without a word, and the admin's files stay" {
  apt-get remove -y spank-presto
  [ ! -L $link ]
  grep timeout=45 /etc/spank-presto/plugstack.conf
  DAEMONS=no run -0 in_cluster as-user srun -N2 hostname
  [ "$(sort <<< "$output")" = $'n1\nn2' ]
}

@test "a purge leaves no file" {
  apt-get purge -y spank-presto
  [ "$(find /etc /usr /var/lib/systemd -name '*presto*')" = "" ]
}
