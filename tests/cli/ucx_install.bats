#!/usr/bin/env bats
# packaging/ucx/install, against the real conda-forge channel.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  cp -r "$BATS_TEST_DIRNAME/../../packaging/ucx" script
  PATH=$PRESTO_STAGE/bin:$PATH
}

needs_conda_forge() {
  command -v micromamba > /dev/null || skip "micromamba is not installed"
  [ "$(uname -m)" = x86_64 ] || skip "only builds for x86-64 are pinned"
}

@test "the installed script puts the pinned UCX in the prefix with its EFA module, and it passes check --image" {
  needs_conda_forge
  cmake --install "${PRESTO_STAGE%/stage}" --prefix "$PWD/installed" > /dev/null
  mkdir ucx
  PATH=${PATH#*:} run -0 installed/share/spank-presto/ucx/install --cuda 13 ucx
  [[ $output == *"Installed ucx=1.22.0=h6cc3e34_1 "* ]]
  [ -e ucx/lib/ucx/libuct_ib_efa.so.0 ]
  [[ $(ucx/bin/ucx_info -v) == *1.22.0* ]]
}

@test "an archive with another hash is not installed" {
  needs_conda_forge
  sed -Ei '/ 12 ucx /s/[0-9a-f]{8}$/00000000/' script/pins
  run -1 script/install ucx
  [[ $output == *"ucx 1.22.0 h0b9aa6c_1 has sha256 "*", not the pinned "*00000000* ]]
  [ ! -e ucx ]
}

@test "a CUDA version without a pin, a prefix in use and bad usage are refused" {
  run -2 script/install
  run -2 script/install ucx --cuda
  run -2 script/install one two
  [ "$(uname -m)" = x86_64 ] || return 0
  run -2 script/install --cuda 11 ucx
  [[ $output == *"no UCX build is pinned for CUDA '11'"* ]]
  run -1 script/install script
  [[ $output == *"is not empty"* ]]
}

@test "a kind of machine without a pin is told so, and the way on" {
  sed -i '/^linux-/d' script/pins
  run -2 script/install ucx
  [[ $output == *"no UCX build is pinned for linux-"*"add lines for linux-"* ]]
  [ ! -e ucx ]
}
