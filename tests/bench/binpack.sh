#!/usr/bin/env bash
# The binpack tools, on a file in the page cache. To compare decoders, set $HONE_SFBINPACK to a
# command that decodes the file named after it with sfbinpack and prints entries per CPU second.
# HONE_BENCH_MANY_FILES=1 adds training from 100 files of 100 MB.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

data=$(large_binpack)
bytes=$(stat -c %s "$data")
entries=$(quietly binpack-info "$data" | reported entries)

peer=
[[ -z ${HONE_SFBINPACK:-} ]] || peer=$(bash -c "$HONE_SFBINPACK \"\$1\"" _ "$data")
rates=$(quietly binpack_decode --stream=false "$data")
row "Decoding, one core (entries/s)" "$(reported decode-entries-per-second <<<"$rates")" sfbinpack \
  "$peer" 1.5 2.5
for filter in bullet nnue-pytorch production; do
  row "Decoding with the $filter filters" "$(reported "$filter-entries-per-second" <<<"$rates")" \
    sfbinpack "$peer" - -
done

seconds=$(best_seconds binpack-info --num-threads=1 "$data")
row "binpack-info, one core (entries/s)" "$(calculate "$entries / $seconds")" sfbinpack "$peer" - - \
  "$(peak_memory)"

# per_cpu_second COUNT COMMAND...
per_cpu_second() {
  quietly /usr/bin/time -f '%U + %S' -o "$work/cpu" "${@:2}" >/dev/null
  calculate "$1 / ($(<"$work/cpu"))"
}

# The peer is the best rate of Stockfish's tools on this kind of machine, and is not run here.
ours=$(per_cpu_second "$entries" binpack-info --num-threads=1 --statistics "$data")
row "binpack-info --statistics (entries/CPU s)" "$ours" "Stockfish tools" 1.9e6 4 10 "$(peak_memory)"
for option in --filter=nnue-pytorch --remove-duplicates --salvage; do
  ours=$(per_cpu_second "$entries" binpack-filter "$option" "$data" /dev/null)
  row "binpack-filter $option" "$ours" sfbinpack "$peer" - - "$(peak_memory)"
done
ours=$(per_cpu_second "$entries" binpack-split "$data" /dev/null /dev/null)
row "binpack-split" "$ours" sfbinpack "$peer" - - "$(peak_memory)"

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

# On request, as it writes 10 GB. The net is tiny, so that the data's part of the cost shows.
[[ -n ${HONE_BENCH_MANY_FILES:-} ]] || exit 0
head=$work/head.binpack
quietly binpack-split --positions=400000 "$data" "$head" /dev/null
quietly vary_games --size=100M "$head" "$work"/part{1..100}.binpack
quietly nnet-init --width=16 "$work/0.safetensors"
train_on() {
  rm -f "$work/1.safetensors"
  per_cpu_second $((1500 * 16384)) nnet-train --use-gpu=no --steps=1500 --batch-size=16384 \
    "$work/0.safetensors" "$@" "$work/1.safetensors"
}
one=$(train_on "$work/part1.binpack")
row "Training on 100 MB (positions/CPU s)" "$one" "" "" - - "$(peak_memory)"
many=$(train_on "$work"/part*.binpack)
row "Training on 100 files, 10 GB" "$many" "one file" "$one" 0.9 1 "$(peak_memory)"
