# shellcheck shell=bash
# End-to-end tests mostly wait, so two lanes take them from one list.

# run_lane FOLDER FUNCTION PART...
run_lane() {
  local part start log status=0
  for part in "${@:3}"; do
    log=$1/${part##*/} start=$SECONDS
    mkdir "$log.taken" 2> /dev/null || continue
    "$2" "$part" > "$log" 2>&1 < /dev/null || {
      status=1
      grep -q '^not ok' "$log" || echo "not ok - $part did not run to its end" >> "$log"
    }
    flock "$1" cat - "$log" <<< "== $part: $((SECONDS - start)) s"
  done
  return $status
}

# in_two_lanes FUNCTION PART...: calls FUNCTION with each part, and prints each part's output whole.
in_two_lanes() {
  local folder other status=0
  folder=$(mktemp -d)
  run_lane "$folder" "$@" &
  other=$!
  run_lane "$folder" "$@" || status=1
  wait $other || status=1
  rm -r "$folder"
  return $status
}
