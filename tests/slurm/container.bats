#!/usr/bin/env bats
# The plugin after one that enters another root as pyxis does: tests/doubles/enter_root.cpp.
# shellcheck disable=SC2016 # commands for the workers' shell

load cluster
load images

setup_file() { make_images; }

setup() {
  cluster_setup
  printf 'required %s\n' "$PREFIX/tests/enter_root.so" "$PLUGIN" > "$CLUSTER/plugstack.conf"
  container=(--container-image="$PWD/image" --container-mounts="$PWD:/work" --presto-workers=2 --presto-ucx=tcp)
}

# use_image NAME [VARIABLE=VALUE...]: a copy as ./image, which also sets these.
use_image() {
  cp -a "$WORK/images/$1" image
  [ $# = 1 ] || printf '%s\n' "${@:2}" >> image/etc/environment
}

image_content() { find image -printf '%p %s %T@\n' | sort; }

@test "the probe tests the image's UCX, and nothing is added to the image" {
  use_image ucx
  before=$(image_content)
  user srun -N2 "${container[@]}" --presto-verify=fabric --presto-dir=/work/run sh -c '[ ! -e "$1" ]' - "$PREFIX"
  [ "$status" = 0 ]
  [ "$(jq -r '.nodes[].ucx_library' run/step.json | xargs)" = "/opt/image-ucx/lib/libucp.so.0 /opt/image-ucx/lib/libucp.so.0" ]
  diff - <(image_content) <<< "$before"
}

@test "our variables beat the image's, and the image's others stay" {
  use_image ucx UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1 UCX_TCP_CM_REUSEADDR=n PRESTO_HTTP_PORT=8080 UCX_RNDV_THRESH=1024
  user srun -N1 "${container[@]}" --presto-port=20000 sh -c \
    'echo $PRESTO_HTTP_PORT $UCX_TLS $UCX_NET_DEVICES $UCX_TCP_CM_REUSEADDR $UCX_RNDV_THRESH'
  [ "$status" = 0 ]
  [ "$(grep ^2 <<< "$output" | sort)" = $'20000 sysv,tcp,self eth0 y 1024\n20010 sysv,tcp,self eth0 y 1024' ]
  [ "$(lines_with UCX_)" = 0 ]
}

@test "the user's UCX variable beats both ours and the image's, whether a profile has it or not" {
  use_image ucx UCX_TLS=rc UCX_RNDV_THRESH=9
  user env UCX_TLS=tcp UCX_RNDV_THRESH=77 srun -N1 "${container[@]}" sh -c 'echo "has $UCX_TLS $UCX_RNDV_THRESH."'
  [ "$status" = 0 ]
  [ "$(lines_with 'has tcp 77.')" = 2 ]
}

@test "a node that is slow to unpack the image is waited for, and named" {
  use_image ucx
  touch image.unpacking-n2
  in_background as-user srun -N3 "${container[@]}" --presto-verify=off --presto-timeout=3 sh -c 'echo started' > log 2>&1
  eventually grep -q nodes-awaited log
  sleep 5 # past the timeout and the roll call, after which a silent node is named
  rm image.unpacking-n2
  wait $!
  run cat log
  [[ $output == "presto: note: n2: waiting "*" image "*"[nodes-awaited]"* ]]
  is "$(lines_with presto:) $(lines_with started)" "1 6"
}

@test "a mistyped image gets its own plugin's error alone" {
  user srun -N2 "${container[@]}" sh -c true
  [[ $status != 0 && $output == *enter-root:* && $output != *presto:* ]]
}

@test "a run folder in a /tmp that only the container has is pointed out, and one in the host's is not" {
  use_image ucx
  mkdir -m 777 scratch
  on-node n1 mount -t tmpfs -o mode=777,size=4m none "$PWD/scratch"
  user srun -w n1 "${container[@]}" --presto-dir=/work/scratch/run sh -c true
  is "$status $output" "0 "
  user srun -w n1 "${container[@]}" --container-mounts=tmpfs:/tmp --presto-dir=/tmp/run sh -c true
  is "$status $(lines_with '[run-folder-in-container]')" "0 1"
}

@test "an image without UCX is refused, though the host has it" {
  use_image glibc
  refused ucx-missing -N2 "${container[@]}"
}

@test "behind a shell, PRESTO_WORKER_PROGRAM leads the probe to the worker's own UCX" {
  use_image ucx LD_LIBRARY_PATH=
  cc -x c -o image/bin/worker -Wl,--disable-new-dtags,-rpath,/opt/image-ucx/lib - <<< 'int main(void) { return 0; }'
  refused ucx-missing -N1 "${container[@]}"
  user env PRESTO_WORKER_PROGRAM=worker srun -N1 "${container[@]}" sh -c worker
  [ "$status" = 0 ]
}

@test "where the probe cannot run, the message says why, and the way on that it names works" {
  use_image static
  refused probe-cannot-run -N2 "${container[@]}"
  [[ $output == *"dynamic loader is missing"*"--presto-verify=off"* ]]
  user srun -N2 "${container[@]}" --presto-verify=off sh -c 'echo "worker $PRESTO_WORKER_ID runs"'
  [ "$status" = 0 ]
  [ "$(lines_with ' runs')" = 4 ]
}

@test "where the image's glibc will not do, the message has the loader's words" {
  use_image ucx
  find image -name libc.so.6 -delete
  refused probe-cannot-run -N1 "${container[@]}"
  [[ $output == *"libc.so.6"*"--presto-verify=off"* ]]
}

@test "the template and the run folder are the container's, and a run folder that would be lost is pointed out" {
  use_image ucx
  mkdir image/etc/presto
  printf 'presto.version=image\ndiscovery.uri=http://192.0.2.1:8080\n' > image/etc/presto/config.properties
  printf 'node.environment=test\nnode.location=here\n' > image/etc/presto/node.properties
  user srun -N1 "${container[@]}" --presto-etc=/etc/presto --presto-dir=/work/run sh -c 'echo "in $PRESTO_ETC_DIR"'
  [ "$status" = 0 ]
  [ "$(lines_with 'in /work/run/worker-1/etc')" = 1 ]
  [ "$(lines_with '[run-folder-in-container]')" = 0 ]
  grep -x presto.version=image run/worker-1/etc/config.properties
  user srun -N1 "${container[@]}" --presto-dir=run sh -c 'echo "in $PRESTO_ETC_DIR"'
  [ "$(lines_with '[run-folder-in-container]')" = 1 ]
}

@test "listed before the container's plugin, it says so and passes nothing off as checked" {
  use_image ucx
  printf 'required %s\n' "$PLUGIN" "$PREFIX/tests/enter_root.so" > "$CLUSTER/plugstack.conf"
  refused container-not-entered -N2 "${container[@]}" --presto-verify=fabric
  user srun -N2 "${container[@]}" --presto-dir=run sh -c true
  is "$status $(jq -r '.nodes[].ucx_library // ""' run/step.json | xargs)" "0 "
  [ "$(lines_with '[container-not-entered]')" = 1 ]
}
