#!/usr/bin/env bash
# Trains an NNUE and checks it in the engine. Rerun the same command to carry on after a stop.
#
#   egs/nnue/run.sh --dir=exp/own                  # makes its own data with the engine
#   egs/nnue/run.sh --dir=exp/public --train-data=a.binpack --train-data=b.binpack \
#     --validation-data=v.binpack --data-option=--filter=nnue-pytorch
#
#   --dir=FOLDER            where everything is written
#   --net=FILE              the architecture; conf/stockfish-15.1.conf by default
#   --train-data=FILE       may be repeated; without it the engine plays games
#   --validation-data=FILE  may be repeated; without it games are held out of the training data
#   --weights=3:1           each training file's share of the positions
#   --score-scale=400:208   the unit of each file's scores, as in nnet-train
#   --engine=COMMAND        Stockfish 15.1
#   --positions=N --depth=N how much the engine plays, and how well
#   --steps=N               updates; the default suits the default amount of data
#   --snapshots=N           models from the last fifth of the run that are averaged
#   --data-option=OPTION    a filter or loss option for training and evaluation; may be repeated
#   --train-option=OPTION   any other option of nnet-train; may be repeated
#   --games=N --nodes=N     the match against the untrained net; --games=0 leaves it out
#   --launcher=COMMAND      starts the trainer on several ranks, such as 'mpirun -n 2'
#   --stage=N               0 play, 1 merge and shuffle, 2 train, 3 average, 4 export, 5 evaluate,
#                           6 match
#   --seed=N, --config=FILE

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../scripts/recipe.sh"
add_tools_to_path
PATH=$PATH:/usr/games

dir=$(exp_folder)/default
net=$here/conf/stockfish-15.1.conf
train_data=()
validation_data=()
weights=
score_scale=
engine=stockfish
positions=10000000
depth=6
steps=5000
snapshots=3
data_option=()
train_option=()
games=400
nodes=1000
launcher=
stage=0
seed=0
parse_options "$@"
require_stage "$stage" 6
require_counts "$steps" "$snapshots"
for name in score-scale steps validation-data; do
  refuse_option $name "an option of the recipe itself" "${data_option[@]}" "${train_option[@]}"
done
refuse_option validation-fraction "a --data-option" "${train_option[@]}"
require_tool nnet-train
((stage > 2)) || require_own "$dir/log/init.log" "$dir"/{{0,final}.safetensors,{0,final}.nnue,quantised.bin}
mkdir -p "$dir/log"

if ((${#train_data[@]} == 0)); then
  # A set gets its name only when it is whole, so that a rerun does not take a stopped one.
  play() {
    ((stage <= 0)) || return 0
    local wanted="$2 positions at depth $depth with seed $3 by $engine" record=$dir/log/$1.played
    if [[ -e $dir/$1.binpack ]]; then
      [[ ! -e $record || $(<"$record") == "$wanted" ]] ||
        die "$dir/$1.binpack has $(<"$record"), not $wanted; remove it, or give another --dir"
      return
    fi
    log "Stage 0: playing $2 positions at depth $depth for $1.binpack"
    binpack-selfplay --engine="$engine" --depth="$depth" --positions="$2" --seed="$3" \
      --overwrite --print-args=false "$dir/$1.unfinished.binpack"
    echo "$wanted" >"$record"
    mv "$dir/$1.unfinished.binpack" "$dir/$1.binpack"
  }
  play games "$positions" $((2 * seed))
  train_data=("$dir/games.binpack")
  if ((${#validation_data[@]} == 0)); then
    play validation $((positions / 30 < 1000000 ? positions / 30 + 1 : 1000000)) $((2 * seed + 1))
    validation_data=("$dir/validation.binpack")
  fi
fi

train=(launched nnet-train --seed="$seed" --steps="$steps" --checkpoint-dir="$dir/checkpoints"
  --log-dir="$dir/tensorboard" "${validation_data[@]/#/--validation-data=}" "${data_option[@]}"
  "${train_option[@]}")
evaluate=(nnet-evaluate "${data_option[@]}")
IFS=:, read -ra scales <<<"$score_scale"
train+=(${score_scale:+--score-scale="$score_scale"})
# Merging by weight repeats games, which the trainer could then hold out in one place and not in
# another, and a merged file has only one score scale. Only binpacks can be merged.
if [[ ${#validation_data[@]} == 0 || ${#scales[@]} -gt 1 || $score_scale == fit ]] ||
  grep -qv '\.binpack$' < <(printf '%s\n' "${train_data[@]}"); then
  log "Stage 1: skipped; the trainer mixes the files itself"
  train+=(${weights:+--data-weights="$weights"})
else
  if ((stage <= 1)); then
    log "Stage 1: merging and shuffling"
    require_own "$dir/log/merge.log" "$dir"/{merged,train}.binpack
    for file in "${train_data[@]}" "${validation_data[@]}"; do
      [[ ! $file -ef $dir/train.binpack ]] || die "stage 1 would replace $file; give another --dir"
    done
    logged "$dir/log/merge.log" binpack-merge --overwrite \
      ${weights:+--weights="$weights" --weight-unit=positions} "${train_data[@]}" "$dir/merged.binpack"
    logged "$dir/log/shuffle.log" binpack-shuffle --overwrite --seed="$seed" \
      "$dir/merged.binpack" "$dir/train.binpack"
    rm "$dir/merged.binpack"
  fi
  train_data=("$dir/train.binpack")
fi

if ((${#validation_data[@]} == 0)); then
  evaluate+=(--held-out)
  validation_data=("${train_data[@]}")
elif ((${#scales[@]} > 1)); then
  # Validation files have the scales after those of the training files, or else the first.
  first_scale=${scales[0]}
  scales=("${scales[@]:${#train_data[@]}}")
  while ((${#scales[@]} < ${#validation_data[@]})); do scales+=("$first_scale"); done
fi
[[ -z $score_scale ]] || evaluate+=(--score-scale="$(IFS=: && echo "${scales[*]}")")

mapfile -t stops < <(snapshot_steps "$steps" "$snapshots")

if ((stage <= 2)); then
  log "Stage 2: training"
  logged "$dir/log/init.log" nnet-init --config="$net" --seed="$seed" "$dir/0.safetensors"
  for stop in "${stops[@]}"; do
    "${train[@]}" --stop-at-step="$stop" "$dir/0.safetensors" "${train_data[@]}" "$dir/$stop.safetensors"
  done
fi

if ((stage <= 3)); then
  log "Stage 3: averaging $snapshots models"
  models=()
  for stop in "${stops[@]}"; do models+=("$dir/$stop.safetensors"); done
  logged "$dir/log/average.log" model-average --overwrite "${models[@]}" "$dir/final.safetensors"
fi

style=$(model-info --print-args=false "$dir/final.safetensors" | awk '$1 ~ /style$/ { print $2 }')
exported=$dir/$([[ $style == stockfish* ]] && echo final.nnue || echo quantised.bin)
if ((stage <= 4)); then
  log "Stage 4: exporting $exported"
  logged "$dir/log/export.log" nnue-export "$dir/final.safetensors" "$exported" >"$dir/export.txt"
fi

if ((stage <= 5)); then
  log "Stage 5: evaluating"
  scored=(0 final)
  if ! grep -q '"run": *"validation".*loss' "$dir/tensorboard/scalars.jsonl"; then
    log "Training held no games out, so there is no loss to show; --validation-data gives one"
    scored=()
  fi
  for model in "${scored[@]}"; do
    loss=$(logged "$dir/log/evaluate.log" "${evaluate[@]}" "$dir/$model.safetensors" \
      "${validation_data[@]}" | awk '$1 == "loss" { print $2 }')
    echo "Loss of $model.safetensors on games it was not trained on: $loss"
  done
  if [[ $style == stockfish ]]; then
    "$here/local/check-in-stockfish.sh" "$engine" "$exported" "$here/conf/check.fens"
  else
    echo "Compare your engine with the check evaluations in $dir/export.txt"
  fi
fi

if [[ $style == stockfish && $games != 0 ]]; then
  log "Stage 6: playing $games games at $nodes nodes against the untrained net"
  logged "$dir/log/export-untrained.log" nnue-export "$dir/0.safetensors" "$dir/0.nnue" >/dev/null
  engine-match --print-args=false --engine="$engine" --games="$games" --nodes="$nodes" --seed="$seed" \
    --uci-option="EvalFile=$(realpath "$exported")" \
    --opponent-option="EvalFile=$(realpath "$dir/0.nnue")" >"$dir/match.txt"
  awk '{ is[$1] = $2 } END {
    printf "Against the untrained net: %d won, %d drawn, %d lost; Elo %s (95%% interval %s to %s)\n",
      is["wins"], is["draws"], is["losses"], is["elo"], is["elo-low"], is["elo-high"] }' "$dir/match.txt"
fi
