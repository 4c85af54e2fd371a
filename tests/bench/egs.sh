#!/usr/bin/env bash
# The egs-* tools beside Kaldi's, on files in the page cache, in examples a second.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs speech
repeated 3 data/speech/degs/tdnn-valid-unmerged.degs.gz >1.degs.gz
gunzip -k 1.degs.gz
repeated 15 data/speech/egs/train.egs >1.egs
quietly egs-copy ark:data/speech/degs/tdnn-valid-unmerged.degs.gz ark,t:1.text
for kind in degs degs.gz egs text; do repeated 10 1.$kind >10.$kind; done

count() {
  quietly egs-copy "ark:$1" ark:/dev/null
  sed -n 's/.*Read \([0-9]*\) examples.*/\1/p' log
}

# beside_kaldi VERB OPTION KIND [WSPECIFIER]
beside_kaldi() {
  local n kaldi=nnet3-discriminative input=ark:10.$3 ceiling=read
  n=$(count "10.$3")
  [[ $3 != egs ]] || kaldi=nnet3
  [[ $3 != *.gz ]] || input="'ark:gunzip -c 10.$3 |'" ceiling=inflate
  peer_run Kaldi "$n" "$kaldi-$1-egs $2 $input ${4:-ark}:/dev/null"
  cost=$ceiling=$(bytes "10.${3%.gz}")/$n tenfold "egs-$1, $3${4:+ to $4} (examples)" "$n" \
    "egs-$1 $t $2 ark:@.$3 ${4:-ark}:/dev/null"
}

on 1
for kind in degs egs; do
  beside_kaldi copy --frame-shift=1 $kind
  beside_kaldi shuffle --buffer-size=1000 $kind
  beside_kaldi merge --minibatch-size=1:64 $kind
done
beside_kaldi copy "" text ark,t
beside_kaldi merge --minibatch-size=1:64 degs.gz
