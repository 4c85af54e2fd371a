#!/usr/bin/env bash
# Loads a net in Stockfish 15.1, compares its evaluations with nnue-eval's, and has it play a game.
# Usage: check-in-stockfish.sh ENGINE-COMMAND NET FENS
set -euo pipefail
engine=$1 net=$(realpath "$2") fens=$3

# The engine shows its score over 361, from white's side.
predicted=$(nnue-eval --print-args=false "$net" "$fens" | paste -d ' ' - "$fens" |
  awk '{ printf "%+.2f\n", ($3 == "w" ? $1 : 0 - $1) / 361 }')
printed=$({
  echo "setoption name EvalFile value $net"
  sed 's/.*/position fen &\neval/' "$fens"
} | bash -c "$engine" | awk '/^NNUE evaluation +[-+]/ { print $3 }')

printf 'engine\thone\tposition\n'
paste <(echo "$printed") <(echo "$predicted") "$fens"
if [[ $printed != "$predicted" ]]; then
  echo "$0: the engine's evaluations differ from nnue-eval's" >&2
  exit 1
fi

plies=$(binpack-selfplay --print-args=false --verbose=-1 --engine="$engine" --games=1 --depth=6 \
  --uci-option="EvalFile=$net" - | binpack-info --print-args=false - | awk '$1 == "entries" { print $2 }')
echo "Stockfish agrees on every position, and played a game of $plies plies with $net"
