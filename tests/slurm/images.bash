# shellcheck shell=bash
# Root folders for the tests of containers, made of this machine's files.

# add_libraries IMAGE FILE PATTERN: copies matching libraries that FILE needs, but not UCX's, to their paths in IMAGE.
add_libraries() {
  ldd "$2" | grep -o '/[^ ]* (' | tr -d ' (' | grep -v '/libuc[mpst]\.' | grep -E "$3" |
    xargs cp -L --parents -t "$1"
}

# Three images, each the one before and more: a static shell; glibc alone; UCX at a place of its own.
make_images() {
  local images=$WORK/images ucx
  ucx=$(dirname "$(cc -print-file-name=libucp.so.0)")
  mkdir -p "$images"/static/{bin,etc,proc,sys,dev,tmp,work}
  cp /bin/busybox "$images/static/bin/"
  for name in sh env; do ln -s busybox "$images/static/bin/$name"; done
  echo PATH=/bin > "$images/static/etc/environment"

  cp -a "$images/static" "$images/glibc"
  add_libraries "$images/glibc" "$ucx/libucp.so.0" '/(ld-|libc\.|libm\.)'
  add_libraries "$images/glibc" "$PREFIX/libexec/spank-presto/presto-probe" .

  cp -a "$images/glibc" "$images/ucx"
  mkdir -p "$images/ucx/opt/image-ucx/lib"
  cp -L "$ucx"/libuc[mpst].so.0 "$images/ucx/opt/image-ucx/lib/"
  add_libraries "$images/ucx" "$ucx/libucp.so.0" .
  echo LD_LIBRARY_PATH=/opt/image-ucx/lib >> "$images/ucx/etc/environment"
  chown -R tester: "$images"
}
