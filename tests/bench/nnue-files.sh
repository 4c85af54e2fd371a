#!/usr/bin/env bash
# The tools that make, convert and read NNUE models, in weights a second beside a copy of the model.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

fens 10000 >1.fens
repeated 10 1.fens >10.fens
pieces=$(mean_pieces)
on "$cores"

for net in buckets-32 stockfish-15.1 stockfish-master; do
  architecture=--config=egs/nnue/conf/$net.conf
  quietly nnet-init "$architecture" model
  n=$(weights model)
  peer_run cp "$n" "cp --reflink=never model out"
  cost=read=6
  once "nnue-export, $net (weights)" "$n" "nnue-export $t model out"
  mv out net
  [[ $net == buckets-32 ]] || architecture=''
  once "nnue-import, $net" "$n" "nnue-import $t $architecture net out"
  if [[ $net == stockfish-15.1 ]]; then
    once "nnue-export --permute, 10,000 positions" "$n" "nnue-export $t --permute=1.fens model out"
    cost=read=4 once "nnet-init" "$n" "nnet-init $t --config=egs/nnue/conf/$net.conf out"
    cost=read=4 once "model-info" "$n" "model-info $t model"
    cost=read=4.4 tenfold "model-average, 1 and 10 models" "10 * $n" \
      "model-average $t \$(yes model | head -n @) out"
  fi
  peer "" ""
  cost="flop=(4*$pieces+2*16)*1024" tenfold "nnue-eval, $net (positions)" 100000 "nnue-eval $t $architecture net @.fens"
  rm model net
done
