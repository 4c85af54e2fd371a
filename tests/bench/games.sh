#!/usr/bin/env bash
# The readers of games, in positions a second, beside python-chess, which only parses.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs games
# The first 500 games of a file, and ten copies of them.
for kind in moves evals; do
  zcat data/games/tcec-$kind.pgn.gz | awk '/^\[Event / { games++ } games <= 500' >1.$kind.pgn
  repeated 10 1.$kind.pgn >10.$kind.pgn
done
gzip -1 -k {1,10}.evals.pgn
for copy in {1..100}; do
  mkdir -p "lc0/$copy"
  cp data/games/lc0-v6/*.gz "lc0/$copy"
done
tar -cf 1.lc0.tar lc0/{1..10}
tar -cf 10.lc0.tar lc0

positions() { quietly games-convert --overwrite "$1" chunks | reported positions; }

# convert WORKLOAD INPUT CEILING BYTES
convert() {
  n=$(positions "10$2")
  cost=$3=$4/$n tenfold "games-convert, $1" "$n" "games-convert $t @$2 out"
}

on 1
peer python-chess "$(python3 -c '
import time, chess.pgn
with open("1.moves.pgn") as file:
    start = time.process_time()
    plies = sum(chess.pgn.read_game(file).end().ply() for _ in range(300))
print(plies / (time.process_time() - start))' 2>/dev/null || true)"
convert "PGN of moves (positions)" .moves.pgn read "$(bytes 10.moves.pgn)"
one_thread=$rate
neighbour "PGN of moves"
convert "lc0's records in a tar" .lc0.tar inflate "$(zcat lc0/*/* | wc -c)"
convert "PGN with evaluations, .gz" .evals.pgn.gz inflate "$(bytes 10.evals.pgn)"
cost=read=$(bytes 10.evals.pgn)/$n
tenfold "binpack-convert, PGN with evaluations" "$n" "binpack-convert $t @.evals.pgn out.binpack"
cost=read=$(bytes chunks/*.chunk)/$n
once "games-convert, chunks" "$n" "games-convert $t chunks out"
quietly games_sample "$t" chunks{,,,,,,,,,} >rates
report "Loading chunks to train on" "$(reported loaded-per-second <rates)" "$(peak_memory)"
cost='' report "Sampling them" "$(reported drawn-per-second <rates)"
on "$cores"
peer "1 thread" "$one_thread"
convert "PGN of moves" .moves.pgn read "$(bytes 10.moves.pgn)"
