#!/usr/bin/env bash
# The speech tools beside Kaldi's, in frames a second, with natural gradient. On the CPU both have
# one thread, and a rate is by the CPU time of the whole command, the best of three. On a GPU it is
# by the difference in wall time between a long run and a short one, and Kaldi is not needed.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

if [[ ! -d $test_data/speech ]]; then
  row "Speech (no reference data)" "" Kaldi "" 2 2.5
  exit
fi
cd "$work"
ln -s "$test_data"/speech/* .
export OPENBLAS_NUM_THREADS=1
model=models/tdnn.mdl
smbr=(--criterion=smbr --one-silence-class=true --silence-phones="$(<lang/silence.csl)")

have_kaldi() { command -v nnet3-discriminative-train >/dev/null; }
repeated() { for _ in $(seq "$1"); do gunzip -c "degs/$2.degs.gz"; done; }
frames_in() { quietly nnet-evaluate-discriminative --use-gpu=no $model "$1" | reported frames; }

as_frame_examples() {
  egs-copy --verbose=-1 --print-args=false ark:- ark,t:- |
    awk -f "$root/tests/bench/frame_examples.awk" golden/tiny.transitions.tsv -
}

# seconds TIME-FORMAT COMMAND...
seconds() {
  local TIMEFORMAT=$1
  { time quietly "${@:2}" >/dev/null 2>&3; } 3>&2 2>&1
}

# cpu_rate FRAMES COMMAND...
cpu_rate() {
  local spent best=1e9
  for _ in 1 2 3; do
    rm -rf out out.*
    spent=$(seconds %U+%S "${@:2}")
    best=$(calculate "($spent < $best ? $spent : $best)")
  done
  calculate "$1 / $best"
}

ours() {
  rate=$(cpu_rate "$1" "$2" --use-gpu=no --num-threads=1 "${@:3}")
  memory=$(peak_memory)
}

# beside_kaldi WORKLOAD REQUIRED GOAL FRAMES COMMAND..., for the last rate of ours
beside_kaldi() {
  local peer=
  if have_kaldi; then peer=$(cpu_rate "${@:4}"); fi
  row "$1" "$rate" Kaldi "$peer" "$2" "$3" "$memory"
}

# What train_discriminative.sh reads, but with no example dropped.
kaldi_pipeline() {
  echo "ark,bg:gunzip -c $1 | nnet3-discriminative-copy-egs --frame-shift=0 ark:- ark:- |" \
    "nnet3-discriminative-shuffle-egs --buffer-size=1000 ark:- ark:- |" \
    "nnet3-discriminative-merge-egs --minibatch-size=1:64 ark:- ark:- |"
}

sequence_rows() {
  local frames train=(nnet3-discriminative-train --use-gpu=no "${smbr[@]}" "$model")
  frames=$(frames_in degs/train.degs.gz)
  quietly egs-merge --minibatch-size=1:64 ark:degs/train.degs.gz ark:merged.degs
  ours "$frames" nnet-train-discriminative "${smbr[@]}" $model ark:degs/train.degs.gz out
  beside_kaldi "sMBR, 1 thread" 2 2.5 "$frames" "${train[@]}" "$(kaldi_pipeline degs/train.degs.gz)" out
  ours "$frames" nnet-train-discriminative "${smbr[@]}" $model ark:merged.degs out
  beside_kaldi "sMBR, both on merged examples, 1 thread" 2 2.5 "$frames" "${train[@]}" ark:merged.degs out

  ours "$frames" nnet-evaluate-discriminative "${smbr[@]}" $model ark:merged.degs
  beside_kaldi "sMBR evaluation, 1 thread" - - "$frames" \
    nnet3-discriminative-compute-objf "${smbr[@]}" $model ark:merged.degs

  repeated 8 dense | quietly egs-merge --minibatch-size=1:64 ark:- ark:dense.degs
  frames=$(frames_in dense.degs)
  ours "$frames" nnet-train-discriminative "${smbr[@]}" $model ark:dense.degs out
  beside_kaldi "sMBR, dense lattices, merged, 1 thread" - - "$frames" "${train[@]}" ark:dense.degs out
}

frame_rows() {
  local frames=$((50 * 256 * 8))
  for _ in $(seq 50); do cat egs/train.egs; done | quietly egs-merge --minibatch-size=64 ark:- ark:short.egs
  ours $frames nnet-train --epochs=1 --schedule=constant $model ark:short.egs out
  beside_kaldi "Cross-entropy, 8-frame chunks, 1 thread" - - $frames \
    nnet3-train --use-gpu=no $model ark:short.egs out

  quietly nnet-compute --use-gpu=no $model scp:train/feats.scp ark:out
  frames=$(sed -n 's/.*with \([0-9]*\) frames/\1/p' log)
  ours "$frames" nnet-compute $model scp:train/feats.scp ark:out
  beside_kaldi "nnet-compute, 1 thread" - - "$frames" \
    nnet3-compute --use-gpu=no --frames-per-chunk=150 $model scp:train/feats.scp ark:out
}

# Minibatches of 64 chunks of 150 frames, which have 168 with their context. Shorter chunks never
# fill a minibatch, and are dropped.
full_minibatches() {
  quietly egs-merge --minibatch-size=168=64/118=1000000 --discard-partial-minibatches ark:- "ark:$1"
}

# gpu_row WORKLOAD KALDI'S-RATE REQUIRED-RATE GOAL-RATE STEPS TOOL ARGUMENT..., in thousands. Kaldi's
# rates are those of an H100 with 16 host cores, and say nothing about another card.
gpu_row() {
  local short long rate='' memory=''
  if have_gpu; then
    rm -rf out out.*
    short=$(seconds %R "$6" --use-gpu=yes --steps=100 "${@:7}" out.short)
    long=$(seconds %R "$6" --use-gpu=yes --steps=$((100 + $5)) "${@:7}" out.long)
    rate=$(calculate "$5 * 64 * 150 / ($long - $short)")
    memory=$(peak_memory)
  fi
  row "$1, GPU (peer on an H100)" "$rate" Kaldi "${2}e3" "$(printf %.2f "$(calculate "$3 / $2")")" \
    "$(printf %.2f "$(calculate "$4 / $2")")" "$memory"
}

gpu_rows() {
  local train=(nnet-train-discriminative "${smbr[@]}")
  if have_gpu; then
    repeated 8 train | full_minibatches sparse.150
    repeated 100 dense | full_minibatches dense.150
    repeated 8 train | as_frame_examples | full_minibatches frames.150
    quietly nnet-init --config="$root/egs/digits/conf/large.conf" --transition-model=$model large.mdl
    # Sequence training starts from a trained model; a new one has an output layer of zeros.
    quietly nnet-train --use-gpu=yes --steps=50 --learning-rate=0.0001 large.mdl ark:frames.150 trained.mdl
  fi
  gpu_row "Large, fp32, sparse" 124 300 380 300 "${train[@]}" trained.mdl ark:sparse.150
  gpu_row "Large, fp32, dense" 35 300 380 300 "${train[@]}" trained.mdl ark:dense.150
  gpu_row "Large, mixed, sparse" 155 1000 2000 1000 "${train[@]}" --precision=mixed trained.mdl ark:sparse.150
  gpu_row "Large, mixed, dense" 35 1000 2000 1000 "${train[@]}" --precision=mixed trained.mdl ark:dense.150
  gpu_row "tdnn.mdl, sparse" 166 1500 4000 2000 "${train[@]}" $model ark:sparse.150
  gpu_row "tdnn.mdl, dense" 39 800 4000 1000 "${train[@]}" $model ark:dense.150
  gpu_row "Large, cross-entropy" 216 1000 2500 1000 nnet-train --learning-rate=0.0001 large.mdl ark:frames.150
}

sequence_rows
frame_rows
gpu_rows
