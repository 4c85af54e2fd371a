#!/usr/bin/env bash
# The speech tools beside Kaldi's, in frames a second, with natural gradient. A frame costs 6 flop
# for each weight in training, and 2 otherwise.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs speech
ln -s data/speech/{degs,golden,lang,models,train} .
model=models/tdnn.mdl
n=$(weights $model)
silence="--one-silence-class=true --silence-phones=$(<lang/silence.csl)"
kaldi="nnet3-discriminative-train --use-gpu=no $silence"

degs() { repeated "$1" "degs/$2.degs.gz" | gunzip; }
merged() { quietly egs-merge --minibatch-size="$1" "${@:3}" ark:- "ark:$2"; }
frames_in() { quietly nnet-evaluate-discriminative --use-gpu=no "$1" "$2" | reported frames; }

# sequence WORKLOAD MODEL DEGS OPTIONS [KALDI'S-INPUT]
sequence() {
  local frames
  frames=$(frames_in "$2" "$3")
  peer_run Kaldi "$frames" "$kaldi $4 $2 '${5:-ark:$3}' out"
  cost="flop=6*$(weights "$2")" once "$1" "$frames" "nnet-train-discriminative $d $silence $4 $2 ark:$3 out"
}

degs 1 train | merged 1:64 sparse.degs
degs 6 dense | merged 1:64 dense.degs
degs 10 tdnn-valid-unmerged | merged 100,1:64 hundred.degs
degs 40 tdnnf-valid >chain.degs
on 1
# What train_discriminative.sh reads, but with no example dropped.
want="2 2.5" sequence "sMBR, unmerged .gz (frames)" $model degs/train.degs.gz "" \
  "ark,bg:gunzip -c degs/train.degs.gz | nnet3-discriminative-copy-egs --frame-shift=0 ark:- ark:- |
   nnet3-discriminative-shuffle-egs --buffer-size=1000 ark:- ark:- |
   nnet3-discriminative-merge-egs --minibatch-size=1:64 ark:- ark:- |"
want="2 2.5" sequence "sMBR, merged" $model sparse.degs ""
one_thread=$rate
sequence "sMBR, minibatches of 100" $model hundred.degs ""
for criterion in smbr mpfe mmi "mmi --boost=0.1"; do
  sequence "$criterion, dense lattices" $model dense.degs "--criterion=$criterion"
done
sequence "sMBR, TDNN-F with i-vectors" models/tdnnf.mdl chain.degs "--acoustic-scale=1 --xent-regularize=0.1"

frames=$(frames_in $model sparse.degs)
cost="flop=2*$n"
peer_run Kaldi "$frames" "nnet3-discriminative-compute-objf $silence $model ark:sparse.degs"
once nnet-evaluate-discriminative "$frames" "nnet-evaluate-discriminative $d $silence $model ark:sparse.degs"

repeated 2 data/speech/egs/train.egs >unmerged.egs
merged 64 1.egs <unmerged.egs
repeated 10 1.egs >10.egs
peer_run Kaldi "20 * 256 * 8" "nnet3-compute-prob $model ark:10.egs"
tenfold "nnet-evaluate, chunks of 8 frames" "20 * 256 * 8" "nnet-evaluate $d $model ark:@.egs"
peer_run Kaldi "20 * 256 * 8" "nnet3-train --use-gpu=no $model ark:10.egs out"
cost="flop=6*$n" tenfold "Cross-entropy, chunks of 8 frames" "20 * 256 * 8" \
  "nnet-train $d --epochs=1 --schedule=constant $model ark:@.egs out"

# new_model WORKLOAD EGS COPIES-OF-THE-DATA NNET-INIT-OPTION...
new_model() {
  rm -f new.mdl
  quietly nnet-init "${@:4}" --transition-model=$model new.mdl
  peer_run Kaldi "$3 * 256 * 8" "nnet3-train --use-gpu=no new.mdl ark:$2 out"
  cost="flop=6*$(weights new.mdl)" once "Cross-entropy, $1" "$3 * 256 * 8" \
    "nnet-train $d --epochs=1 --schedule=constant new.mdl ark:$2 out"
}
new_model "width 501" 1.egs 2 --config=egs/digits/conf/large.conf --width=501
new_model "TDNN-F of width 768" 1.egs 2 --kind=tdnnf --input-dim=13 --width=768 --bottleneck=96 \
  --prefinal-dim=192 --input-splice=-1,0,1 --time-strides=1,1,0,3,3
repeated 4 unmerged.egs | merged 256 256.egs
new_model "width 350, pairs of frames, minibatches of 256" 256.egs 8 --kind=tdnn --input-dim=13 \
  --width=350 --input-splice=-2,-1,0,1,2 --splices=-1,2/-3,3/-3,2/0

head -n 40 train/feats.scp >1.scp
repeated 10 1.scp >10.scp
quietly nnet-compute --use-gpu=no $model scp:10.scp ark:/dev/null
spoken=$(sed -n 's/.*with \([0-9]*\) frames/\1/p' log)
for format in ark ark,t; do
  peer_run Kaldi "$spoken" "nnet3-compute --use-gpu=no --frames-per-chunk=150 $model scp:10.scp $format:/dev/null"
  tenfold "nnet-compute, to $format" "$spoken" "nnet-compute $d $model scp:@.scp $format:/dev/null"
done

on "$cores"
peer "1 thread" "$one_thread"
cost="flop=6*$n" once "sMBR, merged" "$frames" "nnet-train-discriminative $d $silence $model ark:sparse.degs out"

# Minibatches of 64 chunks of 150 frames, which have 168 with their context. Shorter chunks never
# fill a minibatch, and are dropped.
full_minibatches() { merged 168=64/118=1000000 "$1" --discard-partial-minibatches; }

# on_gpu WORKLOAD REQUIRED GOAL STEPS TOOL MODEL DATA
on_gpu() {
  want="$2 $3" cost="flop=6*$(weights "$6")" units=150 steady "$1" 64 "$4" \
    "$5 $d --steps=@ $6 ark:$7 - >/dev/null"
}

on GPU
peer "" ""
quietly nnet-init --config=egs/digits/conf/large.conf --transition-model=$model large.mdl
if can_run; then
  degs 8 train | full_minibatches sparse.150
  degs 100 dense | full_minibatches dense.150
  degs 8 train | egs-copy --verbose=-1 --print-args=false ark:- ark,t:- |
    awk -f "$root/tests/bench/frame_examples.awk" golden/tiny.transitions.tsv - | full_minibatches frames.150
  # Sequence training starts from a trained model; a new one has an output layer of zeros.
  quietly nnet-train --use-gpu=yes --steps=50 --learning-rate=0.0001 large.mdl ark:frames.150 trained.mdl
  mv trained.mdl large.mdl
fi
smbr="nnet-train-discriminative $silence"
for lattices in sparse dense; do
  on_gpu "sMBR, large, fp32, $lattices" 300e3 380e3 400 "$smbr" large.mdl $lattices.150
  on_gpu "sMBR, large, mixed, $lattices" 1e6 2e6 1100 "$smbr --precision=mixed" large.mdl $lattices.150
done
on_gpu "sMBR, tdnn.mdl, sparse" 1.5e6 4e6 2100 "$smbr" $model sparse.150
on_gpu "sMBR, tdnn.mdl, dense" 800e3 4e6 1100 "$smbr" $model dense.150
on_gpu "Cross-entropy, large" 1e6 2.5e6 1100 "nnet-train --learning-rate=0.0001" large.mdl frames.150
