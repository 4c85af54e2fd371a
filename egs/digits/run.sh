#!/usr/bin/env bash
# Trains a recogniser of spoken digit strings, first on frames and then on lattices, and gives its
# word error rate after each. Kaldi's programs make the examples and decode; none of its scripts is
# needed. Rerun the same command to carry on after a stop.
#
#   egs/digits/run.sh --download=true   # the Free Spoken Digit Dataset (CC BY-SA 4.0)
#   egs/digits/run.sh --data=data/digits --net=egs/digits/conf/tdnnf.conf
#
#   --download=true            get the corpus from GitHub, or from --mirror=URL
#   --corpus=FOLDER            a checkout of that corpus
#   --data=FOLDER              prepared data; docs/speech.md lists its files
#   --dir=FOLDER               where everything is written; exp/NAME-OF-THE-NET by default
#   --net=FILE                 the architecture; conf/tdnn.conf by default
#   --train-option=OPTION      an option of nnet-train; may be repeated
#   --sequence-option=OPTION   an option of nnet-train-discriminative; may be repeated
#   --sequence-epochs=N        passes over the lattices; 0 leaves sequence training out
#   --jobs=N                   sequence trainers whose models are averaged after each pass
#   --cmd=COMMAND              runs those jobs: run-jobs, with options such as --gpu 1 or
#                              --backend slurm, or a launcher of Kaldi's
#   --launcher=COMMAND         starts nnet-train on several ranks, such as 'mpirun -n 2'
#   --stage=N                  0 prepare, 1 make examples, 2 train on frames, 3 decode,
#                              4 make lattices, 5 train on them, 6 decode
#   --seed=N, --config=FILE

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../scripts/recipe.sh"
# shellcheck source=egs/digits/local/common.sh
. "$here/local/common.sh"

download=false
mirror=
corpus=
data=
dir=
net=$here/conf/tdnn.conf
train_option=()
sequence_option=()
sequence_epochs=3
jobs=2
cmd=run-jobs
launcher=
stage=0
seed=0
parse_options "$@"
[[ $download =~ ^(true|false)$ ]] || die "expected --download=true or false, found '$download'"
[[ ${download/false/}${corpus:+true}${data:+true} == true ]] ||
  die "give one of --download=true, --corpus and --data (see --help)"
[[ -z $mirror || $download == true ]] || die "--mirror has no effect without --download"
require_stage "$stage" 6
[[ $jobs =~ ^[1-9][0-9]*$ ]] || die "expected --jobs of 1 or more, found '$jobs'"
[[ $sequence_epochs =~ ^(0|[1-9][0-9]*)$ ]] ||
  die "expected --sequence-epochs of 0 or more, found '$sequence_epochs'"
[[ -f $net ]] || die "cannot read $net; the architectures are in $here/conf"

add_tools_to_path
PATH=$PATH:${XDG_CACHE_HOME:-$HOME/.cache}/hone/kaldi/bin
require_tool nnet-train-discriminative
trainer=$(command -v nnet-train-discriminative)
command -v nnet3-discriminative-get-egs >/dev/null ||
  die "Kaldi's programs are not in PATH; scripts/install-deps.sh kaldi installs them"
# The spinning threads of Kaldi's BLAS only slow jobs this small.
export OPENBLAS_NUM_THREADS=1

dir=${dir:-$(exp_folder)/$(basename "$net" .conf)}
[[ ! -e $dir || -e $dir/.digits || -z $(ls -A "$dir") ]] ||
  die "$dir is not from this recipe, which would replace its files; give another --dir"
mkdir -p "$dir/log"
touch "$dir/.digits"

if [[ -z $data ]]; then
  data=$dir/data
  corpus=${corpus:-$dir/corpus}
  if ((stage <= 0)); then
    [[ $download == false || -d $corpus ]] || "$here/local/download.sh" "$corpus" "$mirror"
    log "Stage 0: making features, a graph and a GMM's alignments in $data"
    logged "$dir/log/features.log" "$here/local/prepare-features.sh" "$corpus" "$data"
    logged "$dir/log/gmm.log" "$here/local/prepare-gmm.sh" "$data"
  fi
fi
for file in {train,test}/{feats.scp,cmvn.ark,utt2spk,text} train/ali-gmm.ark.gz \
  lang/{tree,topo,words.txt,silence.csl,L.fst,HCLG.fst}; do
  [[ -f $data/$file ]] || die "expected the file $data/$file"
done

# The functions that `logged` runs are one command each, since `set -e` does not act in them.
features() {
  normalised_features "$data" "$1" | copy-feats ark:- "ark,scp:$dir/$1.ark,$dir/$1.scp"
}

gmm_alignments() { gunzip -c "$data/train/ali-gmm.ark.gz"; }

first_model() {
  gmm-init-model-flat "$data/lang/tree" "$data/lang/topo" "$dir/flat.mdl" &&
    gmm_alignments | train-transitions "$dir/flat.mdl" ark:- "$dir/transitions.mdl" &&
    nnet-init --config="$net" --seed="$seed" --transition-model="$dir/transitions.mdl" \
      --input-dim="$(feat-to-dim "ark:$dir/train.ark" -)" "$dir/0.mdl"
}

about_model() { model-info --print-args=false "$dir/0.mdl" | sed -n "s/^$1 //p"; }

# get_examples PROGRAM ARGUMENT...
get_examples() {
  "$1" --left-context="$(about_model left-context)" --right-context="$(about_model right-context)" \
    "${@:2}" ark:-
}

# Kaldi spreads the frames that fill no chunk by unseeded random numbers. Without them the examples
# are the same in every run, as a checkpoint needs.
whole_chunks() {
  feat-to-len "scp:$dir/train.scp" ark,t:- | cut -d ' ' -f 2 | paste - "$dir/train.scp" |
    awk -F '\t' '$1 >= 8 { print $2 "[0:" $1 - $1 % 8 - 1 "]" }'
}

frame_examples() {
  whole_chunks >"$dir/chunks.scp" &&
    gmm_alignments | ali-to-pdf "$dir/0.mdl" ark:- ark:- | ali-to-post ark:- ark:- |
    get_examples nnet3-get-egs --num-frames=8 --targets-length-tolerance=7 \
      --num-pdfs="$(about_model pdfs)" "scp:$dir/chunks.scp" ark:- |
      egs-shuffle --seed="$seed" ark:- "ark:$dir/egs.ark"
}

# scores MODEL SET
scores() { nnet-compute --use-priors "$dir/$1.mdl" "ark:$dir/$2.ark" ark:-; }

# lattices MODEL SET
lattices() {
  scores "$1" "$2" | latgen-faster-mapped --acoustic-scale=0.1 --beam=15 --lattice-beam=6 \
    --allow-partial=true "$dir/0.mdl" "$data/lang/HCLG.fst" ark:- "ark:$dir/$1.$2.lat"
}

# word_errors MODEL LM-WEIGHT
word_errors() {
  lattice-best-path --acoustic-scale=0.1 --lm-scale="$2e-1" "ark:$dir/$1.test.lat" ark,t:- |
    compute-wer --mode=all "ark:$dir/test.words" ark:- | awk '$1 == "%WER" { print $2 }'
}

decode() {
  local weight rate rates=
  logged "$dir/log/decode.log" lattices "$1" test
  for weight in 10 20; do
    rate=$(logged "$dir/log/decode.log" word_errors "$1" $weight)
    rates+="$1-wer-$weight $rate"$'\n'
  done
  printf %s "$rates" | tee "$dir/$1.txt"
}

alignments() {
  training_graphs "$data" "$dir/0.mdl" >"$dir/graphs.ark" &&
    scores cross-entropy train | align-compiled-mapped "${alignment_options[@]}" "$dir/0.mdl" \
      "ark:$dir/graphs.ark" ark:- "ark:$dir/ali.ark"
}

sequence_examples() {
  local job archives=()
  for ((job = 1; job <= jobs; job++)); do archives+=("ark:$dir/degs.$job.ark"); done
  rm -f "$dir"/degs.*.ark
  get_examples nnet3-discriminative-get-egs --num-frames=150,100,60 --num-frames-overlap=30 \
    "$dir/0.mdl" "ark:$dir/train.ark" "ark:$dir/cross-entropy.train.lat" "ark:$dir/ali.ark" |
    egs-shuffle --seed="$seed" ark:- ark:- | egs-copy ark:- "${archives[@]}"
}

# Averaging divides the jobs' steps by their number, and the rate makes up for that. Their number
# has a name that no path is likely to hold.
sequence_epoch() {
  local job weights=0 networks=()
  run_jobs "$cmd" "NTH_JOB=1:$jobs" "$dir/log/sequence.$1.NTH_JOB.log" \
    "$trainer" --seed=$((seed + $1)) --silence-phones="$(<"$data/lang/silence.csl")" \
    --one-silence-class --minibatch-size=16 --max-param-change=1 --learning-rate="${jobs}e-5" \
    "${sequence_option[@]}" "$dir/sequence.$(($1 - 1)).mdl" "ark:$dir/degs.NTH_JOB.ark" \
    "$dir/job.NTH_JOB.raw"
  for ((job = 1; job <= jobs; job++)); do
    weights+=:1
    networks+=("$dir/job.$job.raw")
  done
  logged "$dir/log/average.log" model-average --overwrite --weights="$weights" \
    "$dir/cross-entropy.mdl" "${networks[@]}" "$dir/sequence.$1.mdl"
  rm "${networks[@]}"
}

if ((stage <= 1)); then
  log "Stage 1: making the first model and the frame examples"
  for set in train test; do
    logged "$dir/log/examples.log" features $set
  done
  word_ids "$data" test >"$dir/test.words"
  logged "$dir/log/init.log" first_model
  logged "$dir/log/examples.log" frame_examples
fi

if ((stage <= 2)); then
  log "Stage 2: training with cross-entropy"
  launched nnet-train --seed="$seed" --checkpoint-dir="$dir/checkpoints" \
    --log-dir="$dir/tensorboard" "${train_option[@]}" \
    "$dir/0.mdl" "ark:$dir/egs.ark" "$dir/cross-entropy.mdl"
fi

if ((stage <= 3)); then
  log "Stage 3: decoding; the word error rates, in percent, are for LM weights 10 and 20"
  decode cross-entropy
fi
((sequence_epochs > 0)) || exit 0

if ((stage <= 4)); then
  log "Stage 4: making lattices and alignments of the training speech"
  logged "$dir/log/lattices.log" lattices cross-entropy train
  logged "$dir/log/align.log" alignments
  logged "$dir/log/degs.log" sequence_examples
fi

if ((stage <= 5)); then
  log "Stage 5: sequence training"
  [[ -e $dir/degs.$jobs.ark && ! -e $dir/degs.$((jobs + 1)).ark ]] ||
    die "the examples are not for --jobs=$jobs; rerun from --stage=4"
  cp "$dir/cross-entropy.mdl" "$dir/sequence.0.mdl"
  for ((epoch = 1; epoch <= sequence_epochs; epoch++)); do sequence_epoch $epoch; done
  cp "$dir/sequence.$sequence_epochs.mdl" "$dir/sequence.mdl"
fi

log "Stage 6: decoding with $dir/sequence.mdl"
decode sequence
