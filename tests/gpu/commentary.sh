#!/usr/bin/env bash
# On a GPU, through the real tools: a short fp32 run must end where the CPU's does, with graphs and
# without; the cache of tower outputs must change no result; a model trained in mixed precision must
# memorise the annotated games, and then write what the CPU writes; and training must be as fast as
# required. USE_GPU=no runs the same steps on the CPU, to check the script.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

games=$test_data/games/annotated/capablanca-chess-fundamentals.pgn.gz
[[ -e $games ]] || {
  echo "FAILED  $games is missing"
  exit 1
}
conf=$root/egs/commentary/conf
gpu=--use-gpu=${USE_GPU:-yes}
quietly commentary-prepare --validation-fraction=0 "$games" "$work/data" >/dev/null
quietly nnet-init --config="$conf/tower.conf" "$work/tower"
quietly nnet-init --config="$conf/small.conf" --tower="$work/tower" --vocabulary="$work/data" "$work/0"

# Prints the training loss.
train() {
  quietly nnet-train --config="$conf/train-small.conf" "$@" "$work/0" "$work/data" "$work/model"
  logged train-loss
}

on_cpu=$(train --steps=10 --use-gpu=no)
for graphs in true false; do
  loss=$(train --steps=10 "$gpu" --precision=fp32 --cuda-graphs=$graphs)
  compare "fp32 with --cuda-graphs=$graphs and the CPU" "$loss" "$on_cpu" 0.001
done
cached=$(train --steps=10 "$gpu")
compare "mixed precision and the CPU" "$cached" "$on_cpu" 0.01
for budget in 0 1M; do
  loss=$(train --steps=10 "$gpu" --tower-cache=$budget)
  compare "--tower-cache=$budget and the default" "$loss" "$cached" 0.0001
done

train --steps="${STEPS:-2000}" --dropout=0 "$gpu" >/dev/null
accuracy=$(quietly nnet-evaluate "$gpu" "$work/model" "$work/data" | reported accuracy)
compare "share of the tokens memorised" "$accuracy" 1 0.01
quietly commentary-generate --use-gpu=no "$work/model" "$games" "$work/cpu.pgn"
quietly commentary-generate "$gpu" --precision=fp32 "$work/model" "$games" "$work/gpu.pgn"
# A near tie may go either way, on a move that was not trained on.
same=$(grep -cxFf "$work/cpu.pgn" "$work/gpu.pgn")
compare "lines of PGN that are the CPU's" "$same" "$(wc -l <"$work/cpu.pgn")" 0.05

if [[ $gpu == --use-gpu=yes ]]; then
  "$root/tests/bench/commentary.sh" | grep GPU | tee "$work/rows"
  if grep -qE 'SHORT|FAILED|not measured' "$work/rows"; then
    echo "FAILED  the required speed"
    status=1
  fi
fi
exit "$status"
