# shellcheck shell=bash
# Times ways of doing one thing in turns, so that all meet the same machine. A way is a function, and the caller's
# before_way is called with its name before the clock starts.

missed=0

# measure ROUNDS WAY...: puts each way's microseconds into the file of its name. The first round only warms up.
# A way that prints times, in microseconds since 1970, counts until the latest of them.
measure() {
  local round way start end
  rm -f "${@:2}"
  for round in $(seq 0 "$1"); do
    for way in "${@:2}"; do
      before_way "$way"
      start=${EPOCHREALTIME/[.,]/}
      "$way" > stamps 2> errors || { cat errors >&2 && return 1; }
      end=${EPOCHREALTIME/[.,]/}
      [ ! -s stamps ] || end=$(sort -n stamps | tail -n 1)
      [ "$round" = 0 ] || echo $((end - start)) >> "$way"
    done
  done
}

median() { sort -n "$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] / 1000 }'; }

# row MEASURE WAY AGAINST [GOAL]
row() {
  # shellcheck disable=SC2034 # the caller's exit status
  awk -v measure="$1" -v ours="$(median "$2")" -v base="$(median "$3")" -v goal="${4:-}" 'BEGIN {
    missed = goal && ours / base > goal
    printf "%-52s %7.1f ms / %7.1f ms = %5.2f x  %s %s\n", measure, ours, base, ours / base,
      goal ? "at most " goal : "", missed ? "MISSED" : ""
    exit missed }' || missed=1
}
