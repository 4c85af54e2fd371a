#!/usr/bin/env bash
# The policy student on two one-thread ranks against one, in positions a second.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs games
if ! command -v mpirun >/dev/null; then
  row "Needs mpirun" "" "" "" - -
  exit
fi
batch=${BATCH_SIZE:-512}
quietly games-convert data/games/tcec-evals.pgn.gz chunks >/dev/null
quietly nnet-init --config=egs/policy/conf/student.conf student

# train RANKS
train() {
  steady "Student, batch $batch on each of $1 one-thread ranks (positions)" $(($1 * batch)) 5 \
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader \
      --mca oob_tcp_if_include lo -n $1 nnet-train --use-gpu=no --num-threads=1 --optimizer=momentum \
      --validation-fraction=0 --batch-size=$batch --steps=@ student chunks out </dev/null"
}

on 2
train 1 >/dev/null
neighbour "one rank"
want="1.7 1.7" train 2
