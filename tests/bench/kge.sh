#!/usr/bin/env bash
# Graph training through kge-train-kvsall, in examples a second. A rate comes from the difference
# between a long run and a short one, so that reading, indexing and validation are left out. On the
# CPU it is by CPU time, which other jobs on the machine disturb less. To compare with LibKGE's hybrid
# job, set $HONE_LIBKGE to a command that runs it on CoDEx-S and prints examples per CPU second.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

graphs=$test_data/kg

# seconds TIME-FORMAT GRAPH OPTION...
seconds() {
  local TIMEFORMAT=$1
  { time quietly kge-train-kvsall --config="$root/egs/kge/conf/benchmark.conf" \
    --validation-epochs=1e6 "${@:3}" "$graphs/$2" "$work/model" 2>&3; } 3>&2 2>&1
}

# rate TIME-FORMAT GRAPH EPOCHS OPTION...
rate() {
  local short long examples
  short=$(seconds "$1" "$2" --epochs=1 "${@:4}")
  long=$(seconds "$1" "$2" --epochs=$(($3 + 1)) "${@:4}")
  examples=$(sed -n 's/.*An epoch is \([0-9]*\) examples.*/\1/p' "$work/log")
  calculate "$3 * $examples / ($long - ($short))"
}

torch_rate() {
  have_torch || return 0
  quietly python3 "$root/tests/bench/kge_torch.py" "${@:2}" "$graphs/$1" | reported examples-per-second
}

if [[ ! -d $graphs ]]; then
  row "Graphs (no reference data)" "" PyTorch "" 1.4 1.7
  exit
fi

on_cpu=(--use-gpu=no --num-threads=1)
peer=$(torch_rate codex-s)
ours=$(rate %U+%S codex-s 8 "${on_cpu[@]}")
row "CoDEx-S epoch, 1 thread" "$ours" PyTorch "$peer" 1.4 1.7 "$(peak_memory)"
peer=
[[ -z ${HONE_LIBKGE:-} ]] || peer=$(bash -c "$HONE_LIBKGE")
ours=$(rate %U+%S codex-s 4 "${on_cpu[@]}" --queries=all)
row "CoDEx-S epoch, nine types, 1 thread" "$ours" LibKGE "$peer" 20 30 "$(peak_memory)"

# The rates given as numbers are those of an H100, and say nothing about another card.
fb15k='' wn18rr='' hybrid='' validation='' fb15k_peer=3.055e6 wn18rr_peer=1.438e6 whose="peer on an H100"
if have_gpu; then
  fb15k=$(rate %R fb15k-237 300 --use-gpu=yes)
  wn18rr=$(rate %R wn18rr 200 --use-gpu=yes)
  hybrid=$(rate %R fb15k-237 100 --use-gpu=yes --queries=all)
  few=$(seconds %R fb15k-237 --use-gpu=yes --steps=200)
  many=$(seconds %R fb15k-237 --use-gpu=yes --steps=200 --validation-epochs=1e-6)
  validation=$(calculate "199 * 17535 / ($many - $few)")
  if python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
    fb15k_peer=$(torch_rate fb15k-237 --gpu)
    wn18rr_peer=$(torch_rate wn18rr --gpu)
    whose="peer on this card"
  fi
fi
row "FB15k-237 epoch, GPU ($whose)" "$fb15k" PyTorch "$fb15k_peer" 2.04 3.27
row "WN18RR epoch, GPU ($whose)" "$wn18rr" PyTorch "$wn18rr_peer" 2 2.88
row "FB15k-237 nine types, GPU (peer on an H100)" "$hybrid" LibKGE "$(calculate "450719 / 12.6")" 100 252
row "FB15k-237 validation, GPU (peer on an H100)" "$validation" LibKGE "$(calculate "17535 / 0.77")" 25.7 77
