#!/usr/bin/env bash
# The binpack tools on 5 and 50 copies of a file of 1 MB, in entries a second. To compare decoders, set
# $HONE_SFBINPACK to a command that decodes the file named after it with sfbinpack and prints entries
# per CPU second. HONE_BENCH_MANY_FILES=1 adds training from 100 files of 100 MB.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

repeated 5 "$(small_binpack)" >1.binpack
repeated 10 1.binpack >10.binpack
gzip -1 -k 1.binpack
repeated 10 1.binpack.gz >10.binpack.gz
zstd -q 1.binpack
repeated 10 1.binpack.zst >10.binpack.zst
n=$(entries 10.binpack)
size=$(bytes 10.binpack)
cost=read=$size/$n

on 1
peer sfbinpack "$([[ -z ${HONE_SFBINPACK:-} ]] || bash -c "$HONE_SFBINPACK 10.binpack")"
quietly binpack_decode --stream=false 10.binpack >rates
want="1.5 2.5" report "Decoding alone (entries)" "$(reported decode-entries-per-second <rates)"
tenfold "binpack-info" "$n" "binpack-info $t @.binpack"
neighbour binpack-info
cost=inflate=$size/$n tenfold "binpack-info, .gz" "$n" "binpack-info $t @.binpack.gz"
tenfold "binpack-info, .zst" "$n" "binpack-info $t @.binpack.zst"
tenfold "binpack-info --statistics" "$n" "binpack-info $t --statistics @.binpack"
for option in --filter=nnue-pytorch --remove-duplicates --salvage; do
  tenfold "binpack-filter $option" "$n" "binpack-filter $t $option @.binpack /dev/null"
done
tenfold "binpack-split" "$n" "binpack-split $t @.binpack /dev/null /dev/null"

on "$cores"
tenfold "binpack-info" "$n" "binpack-info $t @.binpack"
neighbour binpack-info
tenfold "binpack-info, from a pipe" "$n" "cat @.binpack | binpack-info $t -"
tenfold "binpack-filter --filter=nnue-pytorch" "$n" "binpack-filter $t --filter=nnue-pytorch @.binpack /dev/null"
for memory in 1G 16M; do
  want="0.5 0.8" tenfold "binpack-shuffle --memory=$memory" "$n" "binpack-shuffle $t --memory=$memory @.binpack out"
done
quietly binpack-convert "$(small_binpack)" games.txt
shuf --random-source=10.binpack games.txt >positions.txt
quietly binpack-convert positions.txt 1.ones.binpack
repeated 10 1.ones.binpack >10.ones.binpack
n=$(entries 10.ones.binpack)
cost=read=34
peer_run binpack-info "$n" "binpack-info $t 10.ones.binpack"
for memory in 1G 16M; do
  want="0.5 0.8" tenfold "binpack-shuffle --memory=$memory, chains of one" "$n" \
    "binpack-shuffle $t --memory=$memory @.ones.binpack out"
done
peer_run cp "$size" "cp --reflink=never 10.binpack out"
want="0.8 1" cost=read=1 tenfold "binpack-merge (bytes)" "2 * $size" "binpack-merge $t @.binpack @.binpack out"

# The engine's search is nearly all of the work, so the baseline is its own benchmark on the same positions.
cost=''
on 1
engine="$t --engine=stockfish --depth=6 --resign-plies=0 --draw-plies=0 --max-plies=40"
# shellcheck disable=SC2086
quietly binpack-selfplay $engine --games=40 played.binpack
fens 1600 played.binpack >played.fens
n=$(wc -l <played.fens)
peer_run "stockfish bench" "$n" "stockfish bench 4 1 6 played.fens"
tenfold "binpack-selfplay, depth 6 (searches)" "$n" "binpack-selfplay $engine --games=\$((@ * 4)) out"
tenfold "engine-match, depth 6" "40 * 40" "engine-match $engine --games=\$((@ * 4))"

# On request, as it writes 10 GB. The net is tiny, so that the data's part of the cost shows.
[[ -n ${HONE_BENCH_MANY_FILES:-} ]] || exit 0
quietly vary_games --size=100M "$(small_binpack)" part{1..100}.binpack
quietly nnet-init --width=16 net
peer "" ""
once "Training on 100 MB (positions)" "1500 * 16384" "nnet-train $d --steps=1500 net part1.binpack -"
neighbour "one file"
want="0.9 1" once "Training on 100 files, 10 GB" "1500 * 16384" "nnet-train $d --steps=1500 net part*.binpack -"
