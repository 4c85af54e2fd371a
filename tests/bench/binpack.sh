#!/usr/bin/env bash
# The binpack tools, on a file in the page cache. To compare decoders, set $HONE_SFBINPACK to a
# command that decodes the file named after it with sfbinpack and prints entries per CPU second.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

data=$(large_binpack)
bytes=$(stat -c %s "$data")
entries=$(quietly binpack-info "$data" | reported entries)

peer=
[[ -z ${HONE_SFBINPACK:-} ]] || peer=$(bash -c "$HONE_SFBINPACK \"\$1\"" _ "$data")
ours=$(quietly binpack_decode --stream=false "$data" | reported decode-entries-per-second)
row "Decoding, one core (entries/s)" "$ours" sfbinpack "$peer" 1.5 2.5

seconds=$(best_seconds binpack-info --num-threads=1 "$data")
row "binpack-info, one core (entries/s)" "$(calculate "$entries / $seconds")" sfbinpack "$peer" - - \
  "$(peak_memory)"

copy=$(best_seconds cp --reflink=never "$data" "$work/out")
seconds=$(best_seconds binpack-merge "$data" "$data" "$work/out")
row "binpack-merge (bytes/s)" "$(calculate "2 * $bytes / $seconds")" cp \
  "$(calculate "$bytes / $copy")" 0.8 1 "$(peak_memory)"

info=$(best_seconds binpack-info "$data")
for memory in 1G 32M; do
  seconds=$(best_seconds binpack-shuffle --memory=$memory "$data" "$work/out")
  row "binpack-shuffle --memory=$memory (entries/s)" "$(calculate "$entries / $seconds")" binpack-info \
    "$(calculate "$entries / $info")" 0.5 0.8 "$(peak_memory)"
done
