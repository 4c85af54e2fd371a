#!/usr/bin/env bash
# On a GPU, through the real tools, for each shipped net: a short fp32 run must end where the CPU's
# does, with graphs and without, and a long run in mixed precision within 2% of fp32. The update that
# is fused with the backward pass must end where the separate passes do.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

data=("$test_data/chess/small.binpack" "$test_data/chess/selfplay-d2.binpack")
[[ -e ${data[0]} ]] || data=("$(large_binpack)")

validation_loss() {
  quietly nnet-train --validation-fraction=0.1 "$@" "$work/0.safetensors" "${data[@]}" "$work/1.safetensors"
  logged valid-loss
}

for net in simple-768 buckets-32 stockfish-15.1 stockfish-master; do
  quietly nnet-init --config="$root/egs/nnue/conf/$net.conf" "$work/0.safetensors"
  on_cpu=$(validation_loss --steps=10 --use-gpu=no)
  for graphs in true false; do
    loss=$(validation_loss --steps=10 --use-gpu=yes --precision=fp32 --cuda-graphs=$graphs)
    compare "$net, fp32 with --cuda-graphs=$graphs and the CPU" "$loss" "$on_cpu" 0.001
  done
  for rule in adamw ranger-lite; do
    options=(--steps=20 --validation-interval=7 --use-gpu=yes "--optimizer=$rule")
    # A limit that is never reached keeps both the gradients and the 16-bit copy out of the update.
    separate=$(validation_loss "${options[@]}" --max-param-change=1e9)
    loss=$(validation_loss "${options[@]}")
    compare "$net, $rule fused and in separate passes" "$loss" "$separate" 0.002
  done
  exact=$(validation_loss --steps="${STEPS:-400}" --use-gpu=yes --precision=fp32)
  loss=$(validation_loss --steps="${STEPS:-400}" --use-gpu=yes)
  compare "$net, mixed precision and fp32" "$loss" "$exact" 0.02
done
exit "$status"
