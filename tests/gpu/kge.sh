#!/usr/bin/env bash
# On a GPU, through the real tools: each scorer's short fp32 run must end where the CPU's does, and
# the published recipes must reach their MRR at the default precision, with --fused-loss and without.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

graphs=$test_data/kg
conf=$root/egs/kge/conf
[[ -d $graphs ]] || {
  echo "FAILED  the graphs are missing from $graphs"
  exit 1
}

# check WHAT VALUE CONDITION, which calls the value x
status=0
check() {
  local verdict=ok
  awk "BEGIN { x = $2; exit !($3) }" || verdict=FAILED status=1
  printf '%-7s %s: %s, expected %s\n' "$verdict" "$1" "$2" "$3"
}

# The large epsilon keeps Adagrad from magnifying the rounding of a tiny gradient.
short_run() {
  quietly kge-train-kvsall --epsilon=1e-3 --steps=20 --early-stopping=0 "$@" "$graphs/umls" "$work/model"
  logged train-loss
}

for scorer in complex distmult cp simple rescal tucker transe rotate conve; do
  options=(--scorer="$scorer")
  [[ $scorer == conve ]] || options+=(--queries=all)
  # Under L1 a rounding can flip the sign of a gradient, after which two runs drift apart.
  [[ $scorer != transe ]] || options+=(--distance-norm=2)
  on_cpu=$(short_run "${options[@]}" --use-gpu=no)
  loss=$(short_run "${options[@]}" --use-gpu=yes --precision=fp32)
  check "$scorer, fp32 loss over the CPU's" "$(calculate "$loss / $on_cpu")" "x > 0.999 && x < 1.001"
  loss=$(short_run "${options[@]}" --use-gpu=yes)
  check "$scorer, mixed loss over the CPU's" "$(calculate "$loss / $on_cpu")" "x > 0.99 && x < 1.01"
  [[ $scorer != @(transe|rotate|conve) ]] || continue
  for loss_options in --loss=kl "--loss=kl --label-smoothing=0.1" "--loss=bce --label-smoothing=0.1"; do
    read -ra chosen <<<"--use-gpu=yes --entity-dropout=0 $loss_options"
    separate=$(short_run "${options[@]}" "${chosen[@]}")
    loss=$(short_run "${options[@]}" "${chosen[@]}" --fused-loss)
    check "$scorer $loss_options, fused loss over the separate passes'" \
      "$(calculate "$loss / $separate")" "x > 0.99 && x < 1.01"
  done
done

# Hundreds of tiles in a row, and rows that are rewritten at first and later are not.
large_run() {
  quietly kge-train-kvsall --use-gpu=yes --config="$conf/benchmark.conf" --epochs=2 "$@" "$graphs/wn18rr" "$work/model"
  logged train-loss
}
check "wn18rr, fused loss over the separate passes'" \
  "$(calculate "$(large_run --fused-loss) / $(large_run)")" "x > 0.98 && x < 1.02"

# recipe NAME GRAPH SPLIT PUBLISHED-MRR TOLERANCE FUSED-LOSS
recipe() {
  local start=$SECONDS mrr
  quietly kge-train-kvsall --use-gpu=yes --config="$conf/$1.conf" --checkpoint-dir="$work/$1-$2-$6" \
    --fused-loss="$6" "$graphs/$2" "$work/model"
  mrr=$(quietly kge-evaluate --use-gpu=yes --split="$3" "$work/model" | reported mrr)
  check "$1 on $2, --fused-loss=$6, $3 MRR after $((SECONDS - start)) s" "$mrr" "x >= $4 - $5"
}

for fused in false true; do
  recipe complex-codex-s codex-s test 0.465 0.01 $fused
  recipe complex-kvsall fb15k-237 valid 0.343 0.005 $fused
  recipe complex-kvsall wn18rr valid 0.466 0.005 $fused
  recipe complex-relations fb15k-237 test 0.388 0.005 $fused
done
exit $status
