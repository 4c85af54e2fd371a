#!/usr/bin/env bash
# Whole runs a second on the least input, which is what a script that calls a tool often will see.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

printf '[Result "1-0"]\n\n1. e4 e5 1-0\n' >in.pgn
fens 1 >in.fens
ln -s "$(small_binpack)" 1.binpack
ln -s "$(large_binpack)" 200.binpack
quietly nnet-init nnue
quietly nnet-init --config=egs/policy/conf/student.conf student
quietly nnet-init --config=egs/nnue/conf/stockfish-15.1.conf stockfish

runs() { cost=start=1 once "$1 (runs)" "$2" "for run in {1..$2}; do ${3/% out/ out\$run}; done"; }

on "$cores"
peer_run "/bin/true" 20 "for _ in {1..20}; do /bin/true; done"
runs "binpack-info --version" 20 "binpack-info --version"
runs "nnet-train --version" 10 "nnet-train --version"
runs "log-scalars" 10 "log-scalars $t --step=1 out elo=1"
runs "games-convert, one game" 10 "games-convert $t in.pgn out"
runs "nnue-eval, one position" 10 "nnue-eval $t nnue in.fens"
runs "policy-predict, student, one position" 5 "policy-predict $d student startpos"
runs "nnet-train, simple-768, one step, 1 MB" 1 "nnet-train $d --steps=1 nnue 1.binpack out"
runs "nnet-train, simple-768, one step, 200 MB" 1 "nnet-train $d --steps=1 nnue 200.binpack out"
runs "nnet-train, stockfish-15.1, one step and a checkpoint" 1 "nnet-train $d --stop-at-step=1 stockfish 1.binpack out"
