#!/usr/bin/env bash
# Policy networks through nnet-train, in positions a second at batch 512. A rate comes from the
# difference between a long run and a short one, so that the first steps' set-up is left out.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

games=$test_data/games/tcec-evals.pgn.gz
if [[ ! -e $games ]]; then
  row "Policy networks (no reference data)" "" PyTorch "" 0.8 1.5
  exit
fi
quietly games-convert "$games" "$work/chunks" >/dev/null
for net in teacher student; do
  quietly nnet-init --config="$root/egs/policy/conf/$net.conf" "$work/$net"
done

# seconds NET STEPS OPTION...
seconds() {
  quietly nnet-train --optimizer=momentum --l2=2e-4 --validation-fraction=0 --steps="$2" "${@:3}" \
    "$work/$1" "$work/chunks" "$work/out"
  calculate "$2 * 512 / $(logged examples-per-second)"
}

# rate NET FEW-STEPS FURTHER-STEPS OPTION...
rate() {
  local short long
  short=$(seconds "$1" "$2" "${@:4}")
  long=$(seconds "$1" $(($2 + $3)) "${@:4}")
  calculate "$3 * 512 / ($long - $short)"
}

torch_rate() {
  have_torch || return 0
  quietly python3 "$root/tests/bench/policy_torch.py" speed "${@:2}" "$work/$1" | reported examples-per-second
}

peer=$(torch_rate student --steps="${CPU_STEPS:-6}")
ours=$(rate student 1 "${CPU_STEPS:-6}" --use-gpu=no --num-threads=2)
row "Policy student, 2 threads" "$ours" PyTorch "$peer" 0.8 1.5 "$(peak_memory)"

# gpu_row NET STEPS TUNED-PYTORCH-ON-AN-H100 REQUIRED-RATIO GOAL-RATIO
gpu_row() {
  local ours='' peer=$3 whose="peer on an H100"
  if have_gpu; then
    ours=$(rate "$1" 100 "$2" --use-gpu=yes)
    if python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
      peer=$(torch_rate "$1" --baseline=tuned --steps="$2")
      whose="peer on this card"
    fi
  fi
  row "Policy $1, GPU ($whose)" "$ours" "tuned PyTorch" "$peer" "$4" "$5"
}
gpu_row teacher 1000 45600 1.25 2
gpu_row student 4000 187000 1.6 2.14
