#!/usr/bin/env bash
# NNUE training through nnet-train, in positions a second. A position costs each side 4 flop for each
# feature and unit, and 6 for each dense weight. An update moves 24 bytes a weight, and 8 more for a
# gradient that is stored whole, as that of a net without king buckets is.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

ln -s "$(large_binpack)" 200.binpack
ln -s "$(small_binpack)" 1.binpack
repeated 10 1.binpack >10.binpack
pieces=$(mean_pieces)
declare -A filter=([simple-768]=bullet [buckets-32]=bullet [stockfish-15.1]=nnue-pytorch [stockfish-master]=nnue-pytorch)
declare -A features=([stockfish-master]=$pieces+32)
declare -A dense=([buckets-32]=1024*16+16*32 [stockfish-15.1]=1024*16+30*32 [stockfish-master]=1024*32+64*32)
declare -A update_bytes=([simple-768]=32)

# train WORKLOAD NET WIDTH BATCH STEPS [DATA [OPTIONS]]
train() {
  [[ -e $2.$3 ]] || quietly nnet-init --config="egs/nnue/conf/$2.conf" --width="$3" "$2.$3"
  cost="flop=8*(${features[$2]:-$pieces})*$3+6*(${dense[$2]:-2*$3}) memory=${update_bytes[$2]:-24}*$(weights "$2.$3")/$4" \
    steady "$1" "$4" "$5" \
    "nnet-train $d --filter=${filter[$2]} --batch-size=$4 --steps=@ ${7:-} $2.$3 ${6:-200.binpack} - >/dev/null"
}

# torch KING-BUCKETS. The baseline has no threats and no hidden layers.
torch() { peer_torch examples nnue_torch.py "$t" --steps=12 --king-buckets="$1" positions; }

quietly dump_positions --count=65536 200.binpack positions
on "$cores"
torch 1
want="10 20" train "simple-768 (positions)" simple-768 1024 16384 200
tuned=$rate
torch 32
train buckets-32 buckets-32 1024 16384 40
want="5 8" train stockfish-15.1 stockfish-15.1 1024 16384 100
neighbour stockfish-15.1
train stockfish-master stockfish-master 1024 16384 10
train "stockfish-15.1, batch 100" stockfish-15.1 1024 100 80 1.binpack
neighbour "batch 100"
steady "stockfish-15.1, batch 100, --sparse-updates=lazy" 100 400 \
  "nnet-train $d --filter=nnue-pytorch --batch-size=100 --steps=@ --sparse-updates=lazy stockfish-15.1.1024 1.binpack - >/dev/null"

peer simple-768 "$tuned"
train "simple-768, width 1001" simple-768 1001 16384 40 1.binpack
train "simple-768, batch 100" simple-768 1024 100 2000 1.binpack
train "simple-768, batch 65,536" simple-768 1024 65536 10 1.binpack
train "simple-768, width 33" simple-768 33 16384 300 10.binpack
neighbour binpack
for format in bin bulletformat viriformat; do
  quietly binpack-convert 10.binpack 10.$format
  train "simple-768, width 33, from $format" simple-768 33 16384 300 10.$format
done
gzip -1 -k 10.binpack
train "simple-768, width 33, from .gz" simple-768 33 16384 300 10.binpack.gz

peer "simple-768 in training" "$tuned"
quietly binpack-split --positions=100000 1.binpack part1.binpack /dev/null
repeated 10 part1.binpack >part10.binpack
cost="flop=(4*$pieces+4)*1024" tenfold "nnet-evaluate, simple-768" "$(entries part10.binpack)" \
  "nnet-evaluate $d --filter=none simple-768.1024 part@.binpack"

on 1
peer "all threads" "$tuned"
train simple-768 simple-768 1024 16384 40 1.binpack

on GPU
peer "" ""
want="36e6 60e6" train simple-768 simple-768 1024 16384 20000

# fused NET STEPS TARGETS times a net with its tables' gradients stored whole, and then fused.
fused() {
  peer "" ""
  train "$1, --sparse-updates=off" "$1" 1024 16384 "$2" 200.binpack --sparse-updates=off
  neighbour unfused
  want=$3 train "$1" "$1" 1024 16384 "$2"
}
fused buckets-32 8000 "15e6 25e6"
fused stockfish-15.1 6000 "12e6 20e6"
fused stockfish-master 3000 "5e6 8e6"
