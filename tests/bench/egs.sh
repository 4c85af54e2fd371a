#!/usr/bin/env bash
# The egs-* tools beside Kaldi's, on files in the page cache.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

speech=$test_data/speech
if [[ ! -d $speech ]]; then
  row "egs-copy, egs-shuffle, egs-merge" "" Kaldi "" - -
  exit
fi
for _ in $(seq 10); do gunzip -c "$speech/degs/train.degs.gz"; done >"$work/degs"
for _ in $(seq 400); do cat "$speech/egs/train.egs"; done >"$work/egs"

# time_both LABEL EXAMPLES OUR-COMMAND KALDI'S-COMMAND
time_both() {
  local seconds peer=
  if command -v nnet3-copy-egs >/dev/null; then
    seconds=$(best_seconds bash -o pipefail -c "$4")
    peer=$(calculate "$2 / $seconds")
  fi
  seconds=$(best_seconds bash -o pipefail -c "$3")
  row "$1 (examples/s)" "$(calculate "$2 / $seconds")" Kaldi "$peer" - - "$(peak_memory)"
}

count() {
  quietly egs-copy "$1" ark:/dev/null
  sed -n 's/.*Read \([0-9]*\) examples.*/\1/p' "$work/log"
}

cd "$work"
declare -A flags=([copy]=--frame-shift=1 [shuffle]=--buffer-size=1000 [merge]=--minibatch-size=1:64)
for kind in degs egs; do
  kaldi=nnet3
  [[ $kind == egs ]] || kaldi+=-discriminative
  examples=$(count $kind)
  for verb in copy shuffle merge; do
    time_both "egs-$verb, $kind" "$examples" "egs-$verb ${flags[$verb]} ark:$kind ark:out" \
      "$kaldi-$verb-egs ${flags[$verb]} ark:$kind ark:out"
  done
done

ln -s "$speech/degs/train.degs.gz" degs.gz
time_both "egs-merge, degs.gz" "$(count degs.gz)" "egs-merge ${flags[merge]} ark:degs.gz ark:out" \
  "nnet3-discriminative-merge-egs ${flags[merge]} 'ark:gunzip -c degs.gz |' ark:out"
