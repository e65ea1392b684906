#!/usr/bin/env bats
# Workers whose command is the real Apptainer, as an ordinary user.
# rig: NODES=2 NODE_MEMORY=16384
# shellcheck disable=SC2016,SC2154 # commands for the workers' shell

load cluster
load images

setup_file() {
  local installed=${PRESTO_CACHE:-}/apptainer-1.4.5 node
  [ -x "$installed/bin/apptainer" ] || return 0
  # The cache may lie where the ordinary user cannot reach it.
  mkdir "$WORK/apptainer"
  mount --bind "$installed" "$WORK/apptainer"
  for node in n1 n2; do on-node $node mount --bind "$installed" "$WORK/apptainer"; done
  export PATH=$PATH:$WORK/apptainer/bin APPTAINER_SILENT=true
  make_images
  cd "$WORK/images" || return
  mkdir -p ucx/.singularity.d/env
  echo 'export LD_LIBRARY_PATH=/opt/image-ucx/lib UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1 UCX_RNDV_THRESH=9 UCX_ZCOPY_THRESH=8' \
    > ucx/.singularity.d/env/90-environment.sh
  cp "$PREFIX/tests/ucx-worker" ucx/bin/
  add_libraries ucx ucx/bin/ucx-worker .
  # It has programs only with /usr mounted.
  mkdir -p bare/usr
  cp -P /bin /lib /lib64 bare/ 2> /dev/null || true
  chown -R tester: .
  for name in ucx bare; do as-user apptainer build "$name.sif" "$name"; done
  as-user apptainer build --sandbox glibc.box glibc
}

setup() {
  cluster_setup
  [ -e "$WORK/apptainer" ] || skip "Apptainer is not installed, as ./dev test does with micromamba"
  step=(--presto-workers=2 --presto-ucx=tcp)
  image=$WORK/images/ucx.sif
}

@test "the image's UCX is proven, and the workers exchange data through it, in a run folder that nobody mounted" {
  printf '#!/bin/sh\necho export APPTAINERENV_UCX_NET_DEVICES=mlx5_0:1\n' > prolog
  chmod 755 prolog
  user env UCX_MODULE_DIR=/of/the/host srun --task-prolog="$PWD/prolog" -N2 "${step[@]}" --presto-record --presto-dir=run apptainer exec --contain --cleanenv "$image" \
    ucx-worker exchange "$PWD/run"
  is "$status $(lines_with intact) $(lines_with 'presto: warning')" "0 4 0"
  is "$(jq -r '.nodes[].ucx_library' run/step.json | xargs)" "/opt/image-ucx/lib/libucp.so.0 /opt/image-ucx/lib/libucp.so.0"
  [ -s run/proof.json ]
}

@test "our variables pass --containall and beat the image's, and the user's beat both, as text" {
  mkdir etc
  printf 'presto.version=1\ndiscovery.uri=http://192.0.2.1:8080\n' > etc/config.properties
  printf 'node.environment=test\nnode.location=here\n' > etc/node.properties
  user env UCX_RNDV_THRESH=77 APPTAINERENV_UCX_TCP_CM_REUSEADDR=n srun -N1 "${step[@]}" --presto-port=20000 \
    --presto-etc=etc --presto-dir='a "`b` $c' apptainer exec -C --env UCX_TLS=tcp "$image" sh -c \
    'echo "has $PRESTO_HTTP_PORT $UCX_NET_DEVICES $UCX_TLS $UCX_RNDV_THRESH $UCX_ZCOPY_THRESH $UCX_TCP_CM_REUSEADDR"
     test -s "$PRESTO_ETC_DIR/config.properties"'
  is "$status $(grep ^has <<< "$output" | sort | xargs)" "0 has 20000 eth0 tcp 77 8 n has 20010 eth0 tcp 77 8 n"
}

@test "an image without UCX is refused, though the host has it" {
  refused ucx-missing -N2 "${step[@]}" apptainer exec "$WORK/images/glibc.box"
  [[ $output == *"in the container of"*glibc.box* ]]
}

@test "a spill folder is looked for in the container, with the worker's mounts" {
  as-user mkdir etc disk
  printf '%s\n' presto.version=1 discovery.uri=http://192.0.2.1:8080 spill-enabled=true \
    experimental.spiller-spill-path=/spill/here > etc/config.properties
  printf 'node.environment=test\nnode.location=here\n' > etc/node.properties
  refused worker-disk-unusable -N1 "${step[@]}" --presto-etc=etc --presto-dir=run apptainer exec "$image"
  user srun -N1 "${step[@]}" --presto-etc=etc --presto-dir=run apptainer exec -B disk:/spill "$image" sh -c true
  is "$status" 0
}

@test "a container that cannot start, or would undo the placement, is refused once with the cause" {
  refused container-unusable -N2 "${step[@]}" apptainer exec absent.sif
  [[ $output == *"absent.sif: no such file"* ]]
  echo UCX_NET_DEVICES=lo > variables
  refused container-unusable -N1 "${step[@]}" apptainer exec --env-file variables "$image"
  [[ $output == *"own UCX_NET_DEVICES"* ]]
  refused container-unusable -N1 "${step[@]}" apptainer exec --net "$image"
}

@test "where the container cannot be entered, nothing is passed off as checked, and the variables still arrive" {
  printf '#!/bin/sh\nexec apptainer exec -e %s sh -c "echo has \\$UCX_NET_DEVICES"\n' "$image" > start
  chmod 755 start
  user srun -N2 --presto-workers=1 --presto-ucx=tcp --presto-dir=run ./start
  is "$status $(lines_with 'has eth0') $(lines_with '[container-not-entered]')" "0 2 1"
  is "$(jq -r '.nodes[].ucx_library // ""' run/step.json | xargs)" ""
  user srun -N1 presto-slots exec --workers 1 --ucx tcp -- ./start
  is "$status $(lines_with 'has eth0') $(lines_with '[container-not-entered]')" "0 1 1"
  refused container-not-entered -N1 "${step[@]}" --container="$PWD" --presto-verify=node
}

@test "a guarded cluster runs from a .sif file, and each server gets one SIGTERM while its image is still there" {
  cp -r "$BATS_TEST_DIRNAME/../../etc/sbatch" .
  install "$BATS_TEST_DIRNAME/../doubles/mock-presto" "$PREFIX/tests/"
  cat > server << 'END'
#!/bin/bash
trap 'sleep 0.5; ls /.singularity.d/env > /dev/null && echo "${PRESTO_WORKER_ID:-c} $OWN" >> stopped; exit' TERM
"$PREFIX/tests/mock-presto" "$@" &
wait
# The child gets its SIGTERM first, and may end before this shell has its own.
for _ in {1..100}; do sleep 0.05; done
END
  chmod 755 server
  echo 'OWN="a \$b"' > own.env
  chown -R tester: .
  image=$WORK/images/bare.sif
  user env PRESTO_LAUNCHER="$PWD/server" PRESTO_NATIVE_SERVER="$PWD/server" APPTAINER_CLEANENV=1 \
    salloc -Q -N2 --exclusive --mem=0 presto-slots cluster run --config sbatch/config --kind cpu --workers 1 --ucx tcp \
    --dir run --env-file own.env --worker-image "$image" --coordinator-image "$image" \
    --mounts "/usr:/usr,/etc/alternatives,$PREFIX/tests" sbatch/run-sql 'SELECT 7;'
  tail run/*.log run/worker-0/worker.log
  is "$status $(lines_with 'SELECT 7') $(lines_with 'presto: warning')" "0 1 0"
  is "$(sort stopped)" $'0 a $b\n1 a $b\nc '
}
