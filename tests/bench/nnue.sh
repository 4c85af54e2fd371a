#!/usr/bin/env bash
# NNUE training through nnet-train, data and validation included, in positions a second.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

data=$(large_binpack)

# train NET FILTER OPTION...
train() {
  quietly nnet-init --config="$root/egs/nnue/conf/$1.conf" "$work/0.safetensors"
  quietly nnet-train --filter="$2" "${@:3}" "$work/0.safetensors" "$data" "$work/1.safetensors"
  logged examples-per-second
}

# cpu_row NET FILTER STEPS KING-BUCKETS REQUIRED GOAL. The PyTorch baseline has no threats.
cpu_row() {
  local ours peer=
  if [[ $4 != - ]] && have_torch; then
    rm -f "$work/positions"
    quietly dump_positions --filter="$2" "$data" "$work/positions"
    peer=$(quietly python3 "$root/tests/bench/nnue_torch.py" --king-buckets="$4" "$work/positions" |
      reported examples-per-second)
  fi
  ours=$(train "$1" "$2" --use-gpu=no --num-threads=2 --steps="$3")
  row "NNUE $1, 2 threads" "$ours" PyTorch "$peer" "$5" "$6" "$(peak_memory)"
}

# gpu_row NET FILTER STEPS PEER PEER-RATE REQUIRED-RATE GOAL-RATE, in millions. The peers' rates are
# those of an H100 with 16 host cores, and say nothing about another card.
gpu_row() {
  local ours='' memory=''
  if have_gpu; then
    ours=$(train "$1" "$2" --use-gpu=yes --steps="$3")
    memory=$(peak_memory)
  fi
  row "NNUE $1, GPU (peer on an H100)" "$ours" "$4" "${5}e6" "$(printf %.2f "$(calculate "$6 / $5")")" \
    "$(printf %.2f "$(calculate "$7 / $5")")" "$memory"
}

cpu_row simple-768 bullet 600 1 10 20
cpu_row buckets-32 bullet 200 32 - -
cpu_row stockfish-15.1 nnue-pytorch 200 32 5 8
cpu_row stockfish-master nnue-pytorch 60 - - -
gpu_row simple-768 bullet 20000 bullet 9.8 36 60
gpu_row buckets-32 bullet 8000 bullet 7.25 15 25
gpu_row stockfish-15.1 nnue-pytorch 6000 nnue-pytorch 1.56 12 20
gpu_row stockfish-master nnue-pytorch 3000 nnue-pytorch 0.34 5 8
