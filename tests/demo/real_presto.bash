# shellcheck shell=bash
# Real Java Presto on the rig, for its demo and its benchmark. All of this runs as root.

presto=${PRESTO_CACHE:?name a folder for downloads}/presto-0.284

# install_from_conda_forge PREFIX PACKAGE...
install_from_conda_forge() {
  [ ! -e "$1/installed" ] || return 0
  if ! command -v micromamba > /dev/null; then
    echo "SKIPPED: this installs Presto from conda-forge with micromamba, which is not on the PATH." >&2
    echo "It is a single program: see the installation page of the Mamba project, then run this again." >&2
    exit 77
  fi
  echo "== installing ${*:2} from conda-forge"
  rm -rf "$1"
  micromamba create --yes --quiet --root-prefix "$PRESTO_CACHE/mamba" --prefix "$1" -c conda-forge "${@:2}"
  touch "$1/installed"
}

# Five JVMs share a small machine: one plugin of forty, small heaps, and a quick start before peak speed.
fit_to_this_machine() {
  mkdir plugins
  ln -s "$WORK/presto/opt/presto-server/plugin/tpch" plugins/
  printf '%s\n' -Xmx768m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none -XX:+ExitOnOutOfMemoryError \
    -Djdk.attach.allowAttachSelf=true > sbatch/config/jvm.config
  echo "plugin.dir=$WORK/plugins" |
    tee -a sbatch/config/{coordinator,worker}-java/config.properties > /dev/null
}

install_presto() { install_from_conda_forge "$presto" presto-server=0.284; }

# Inside the rig: puts the templates and Presto into $WORK, since the ordinary user may not reach the cache.
lay_out_presto() {
  cd "$WORK" || return
  cp -r "$1/etc/sbatch" .
  mkdir presto
  mount --bind "$presto" presto
  for holder in "$CLUSTER"/n*.holder; do
    on-node "$(basename "$holder" .holder)" mount --bind "$presto" "$WORK/presto"
  done
  fit_to_this_machine
  chown -R tester: sbatch
  export PATH=$WORK/presto/bin:$PATH JAVA_HOME=$WORK/presto PRESTO_START_TIMEOUT=400 \
    PRESTO_LAUNCHER=$WORK/presto/opt/presto-server/bin/launcher
}
