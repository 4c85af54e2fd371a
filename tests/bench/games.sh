#!/usr/bin/env bash
# games-convert beside python-chess, which only parses, and the sampling of its chunks.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

pgn=$test_data/games/tcec-moves.pgn.gz
if [[ ! -e $pgn ]]; then
  row "games-convert" "" python-chess "" - -
  exit
fi

peer=
if python3 -c 'import chess' 2>/dev/null; then
  peer=$(python3 -c '
import gzip, sys, time, chess.pgn
with gzip.open(sys.argv[1], "rt") as file:
    start = time.perf_counter()
    plies = sum(chess.pgn.read_game(file).end().ply() for _ in range(500))
print(plies / (time.perf_counter() - start))' "$pgn")
fi

cd "$work"
positions=$(quietly games-convert "$pgn" chunks | reported positions)
seconds=$(best_seconds games-convert --num-threads=1 --overwrite "$pgn" chunks)
row "games-convert, one thread (positions/s)" "$(calculate "$positions / $seconds")" \
  python-chess "$peer" - - "$(peak_memory)"

# Enough games to leave the processor's caches.
copies=()
for _ in $(seq 10); do copies+=(chunks); done
quietly games_sample --num-threads=1 "${copies[@]}" >rates
row "Loading chunks, one thread (positions/s)" "$(reported loaded-per-second <rates)" "" "" - - "$(peak_memory)"
row "Sampling games, one thread (positions/s)" "$(reported drawn-per-second <rates)" "" "" - -
