#!/usr/bin/env bash
# Makes a folder of stored files with the tools in PATH; README.md says when that is allowed.
# Usage: tests/stored/make.sh NEW-FOLDER

set -euo pipefail
mkdir -- "$1"
folder=$(realpath -- "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir scratch

make_games() {
  cat >games.pgn <<'END'
[Result "1-0"]

1. e4 {[%eval 0.3] The pawn takes the centre.} e5 {[%eval 0.3] The pawn meets the pawn.}
2. Bc4 {[%eval 0.1] The bishop looks at the king.} Nc6 {[%eval 0.2] The knight guards the pawn.}
3. Qh5 {[%eval -0.3] The queen comes out early.} Nf6 {[%eval #1] The knight misses the threat.}
4. Qxf7# {The queen takes the pawn and mates.} 1-0

[Result "0-1"]

1. f3 {[%eval -0.6] The pawn opens the king.} e6 {[%eval -0.4] The pawn frees the queen.}
2. g4 {[%eval #-1] The pawn misses the threat.} Qh4# {The queen comes out and mates.} 0-1

[Result "1/2-1/2"]

1. d4 {[%eval 0.2] The pawn takes the centre.} d5 {[%eval 0.3] The pawn meets the pawn.}
2. Nf3 {[%eval 0.2] The knight guards the centre.} Bg4 {[%eval 0.6] The bishop comes out early.}
3. e3 {[%eval 0.1] The pawn frees the bishop.} Bxf3 {[%eval 0.5] The bishop takes the knight.}
4. Qxf3 {[%eval 0.5] The queen takes the bishop.} c6 {[%eval 0.4] The pawn guards the pawn.}
5. Bd3 {[%eval 0.4] The bishop comes out.} Nf6 {[%eval 0.5] The knight comes out.}
6. O-O {[%eval 0.4] The king leaves the centre.} e6 {[%eval 0.4] The pawn frees the bishop.} 1/2-1/2
END
  binpack-convert games.pgn games.binpack
  commentary-prepare --word-list=none --validation-fraction=0 --vocabulary-type=bpe \
    --vocabulary-size=60 games.pgn comments
}

make_graph() {
  local n
  for n in {0..19}; do
    printf 'n%d\t%s\tn%d\n' "$n" next $(((n + 1) % 20)) "$n" double $((2 * n % 20))
  done | kge-prepare --header=false --valid-fraction=0.1 --test-fraction=0.1 - numbers.graph
}

# Twelve examples of two frames, with three features and four pdfs.
make_examples() {
  awk 'BEGIN {
    for (n = 0; n < 12; n++) {
      printf "u%d-0 <Nnet3Eg> <NumIo> 2 <NnetIo> input <I1V> 6", n
      for (t = -2; t < 4; t++) printf " <I1> 0 %d 0", t
      printf " ["
      for (t = -2; t < 4; t++) printf "\n %.2f %.2f %.2f", sin(n + t), cos(3 * n - t), (n + t) % 4
      printf " ]\n</NnetIo> <NnetIo> output <I1V> 2 <I1> 0 0 0 <I1> 0 1 0 rows=2"
      printf " dim=4 [ %d 1 ] dim=4 [ %d 1 ] </NnetIo> </Nnet3Eg> ", n % 4, (n + 1) % 4
    }
  }' | egs-copy ark:- ark:frames.egs
}

# store NAME TRAIN EVALUATE, which are commands on $model; TRAIN also has $options and $out.
# The model comes from a run on scratch/start, and the checkpoint from the middle of one on that model.
# shellcheck disable=SC2034
store() {
  local row=$1 model=scratch/start out=$1.model options=
  eval "$2"
  model=$1.model out=scratch/$1 options="--checkpoint-dir=scratch/stopped-$1 --stop-at-step=5"
  eval "$2"
  cp "scratch/stopped-$1"/checkpoint-*5.safetensors "$1.checkpoint"
  options=
  eval "$2"
  for model in "$1.model" "$1.checkpoint" "$out"; do
    row+=$'\t'$(eval "$3" | sed -n 's/^loss //p')
  done
  printf '%s\t%s\t%s\n' "$row" "$2" "$3" >>"$folder/cases.tsv"
}

# store_stockfish STYLE PATTERN... One step of decay zeroes those random tables, so that they pack.
store_stockfish() {
  local patterns=("${@:2}")
  nnet-init --style="$1" --width=2 --hidden=2:2 scratch/random
  nnet-train --filter=none --validation-fraction=0 --steps=1 --batch-size=4 --optimizer=sgd \
    --schedule=constant --learning-rate=0.5 --weight-decay=2 --tensor-decay='*=0' \
    "${patterns[@]/#/--tensor-decay=}" scratch/random games.binpack scratch/start
  store "nnue-$1" "$train_nnue --validation-fraction=0 \$model games.binpack \$out" "$evaluate_nnue"
}

make_games
make_graph
make_examples
printf 'name\tmodel-loss\tcheckpoint-loss\tresumed-loss\ttrain\tevaluate\n' >"$folder/cases.tsv"

run="\$options --steps=12 --batch-size=4"
train_nnue="nnet-train $run --filter=none --learning-rate=0.01"
evaluate_nnue="nnet-evaluate --filter=none \$model games.binpack"
nnet-init --width=4 scratch/start
store nnue-simple "$train_nnue --average-window=0.5 \$model games.binpack \$out" "$evaluate_nnue"
store_stockfish stockfish features.weight=1
store_stockfish stockfish-master features.weight=1 'relation*=1'

last="--early-stopping=0 --keep-best=false"
kge-train-kvsall --dimension=4 --steps=1 numbers.graph scratch/start
store kge "kge-train-kvsall $run $last --initial-model=\$model numbers.graph \$out" \
  "kge-train-kvsall --forward-only --initial-model=\$model numbers.graph"

nnet-init --kind=policy --blocks=1 --channels=2 --value-width=2 scratch/start
store policy "nnet-train $run \$model games.pgn \$out" "nnet-evaluate \$model games.pgn"

nnet-init --kind=commentary --tower=policy.model --vocabulary=comments --layers=1 --width=8 \
  --heads=1 --feed-forward=8 scratch/start
store commentary "nnet-train $run --learning-rate=0.03 \$model comments \$out" \
  "nnet-evaluate \$model comments/Training"

nnet-init --kind=tdnnf --input-dim=3 --width=8 --bottleneck=4 --prefinal-dim=4 --time-strides=1 \
  --pdfs=4 --learning-rate=0.01 scratch/start
store nnet3 "nnet-train $run --validation-fraction=0 \$model ark:frames.egs \$out" \
  "nnet-evaluate \$model ark:frames.egs"

rm -r scratch
tar --sort=name --owner=0 --group=0 --mtime=@0 -c -- * | zstd -q -12 --long=24 -o "$folder/files.tar.zst"
