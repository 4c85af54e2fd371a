#!/usr/bin/env bash
# The policy student on two one-thread ranks against one, in positions a second at batch 512 for
# each. A rate comes from the difference between a long run and a short one, so that the first
# step's set-up is left out.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

games=$test_data/games/tcec-evals.pgn.gz
batch=${BATCH_SIZE:-512}
steps=${CPU_STEPS:-6}
if [[ ! -e $games ]] || ! command -v mpirun >/dev/null; then
  row "Two ranks (no reference data, or no mpirun)" "" "one rank" "" 1.7 1.7
  exit
fi
quietly games-convert "$games" "$work/chunks" >/dev/null
quietly nnet-init --config="$root/egs/policy/conf/student.conf" "$work/student"

# seconds RANKS STEPS
seconds() {
  quietly mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader \
    --mca oob_tcp_if_include lo -n "$1" \
    nnet-train --use-gpu=no --num-threads=1 --optimizer=momentum --l2=2e-4 --validation-fraction=0 \
    --batch-size="$batch" --steps="$2" "$work/student" "$work/chunks" "$work/out"
  calculate "$1 * $2 * $batch / $(logged examples-per-second)"
}

# rate RANKS
rate() {
  local short long
  short=$(seconds "$1" 1)
  long=$(seconds "$1" $((1 + steps)))
  calculate "$1 * $steps * $batch / ($long - $short)"
}

one=$(rate 1)
two=$(rate 2)
row "Policy student, 2 one-thread ranks" "$two" "one rank" "$one" 1.7 1.7 "$(peak_memory)"
