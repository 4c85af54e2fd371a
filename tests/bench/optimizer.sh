#!/usr/bin/env bash
# Each update rule through nnet-train, on 25 million weights and so small a batch that the update is
# all of a step. A rule's bytes are the fewest that it must read and write: 16 for a weight and its
# gradient, and 8 for each further value that it keeps.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

quietly nnet-init --config=egs/nnue/conf/buckets-32.conf --factorizer=false net
n=$(weights net)
quietly binpack-split --positions=20000 "$(small_binpack)" in.binpack /dev/null
train="--batch-size=16 --validation-fraction=0 --shuffle-size=10000 --sparse-updates=off --steps=@"

# update BYTES OPTIONS
update() {
  units="$1 * $n / 16" cost=memory=1 steady "$2 (bytes)" 16 "$steps" \
    "nnet-train $d $train --optimizer=$2 net in.binpack - >/dev/null"
}

# The slow weights of the Rangers move once in 6 or 5 steps. RangerLite reads the gradient once more
# for its norm, as clipping does.
rules() {
  peer copy "$(reported memory <"$ceilings/$place")"
  for rule in sgd:16 momentum:24 adam:32 adamw:32 adamax:32 adagrad:24 decayed-adagrad:24 rmsprop:24 \
    adadelta:32 ranger:33.3 ranger-lite:41.6; do
    want="0.7 0.7" update "${rule#*:}" "${rule%:*}"
  done
  update 20 kaldi
  update 36 "adamw --clip-norm=1"
  update 40 "adamw --average-window=0.5"
}

on "$cores"
steps=60
rules

# A step of owlqn is at least one pass over the data.
quietly nnet-init --width=256 small
peer "" ""
n=$(entries in.binpack)
options="$d --filter=none --validation-fraction=0"
further_steps "adamw, whole passes over a small set (positions)" "$n" 60 "nnet-train $options --epochs=@ small in.binpack -"
neighbour adamw
further_steps "owlqn, the same" "$n" 40 "nnet-train $options --optimizer=owlqn --l1=1e-7 --steps=@ small in.binpack -"

on GPU
steps=5000 n=$(weights net)
if can_run; then rules; else peer copy "" && want="0.7 0.7" report "Each rule" ""; fi
