#!/usr/bin/env bash
# Trains a teacher on chess games, distils a student from it, and compares that with the same student
# trained alone. Rerun the same command to carry on after a stop.
#
#   egs/policy/run.sh --data=games.pgn.gz          # small nets, for a laptop
#   egs/policy/run.sh --data=chunks --config=egs/policy/conf/full.recipe --dir=exp/full
#
#   --data=GAMES            PGN, lc0 records, chunks, or a folder of those; may be repeated
#   --dir=FOLDER            where everything is written
#   --teacher-net=FILE      an architecture: a path, or a name in conf/
#   --student-net=FILE      the same
#   --teacher-steps=N       updates
#   --student-steps=N       the same
#   --train-conf=FILE       options of nnet-train: a path, or a name in conf/
#   --snapshots=N           models from the last fifth of each run that are averaged
#   --refresh-positions=N   those on which batch norm is measured for an average
#   --held-out=0.02         the share of the games that is set aside
#   --data-option=OPTION    an option of games-convert, such as --min-elo=2400; may be repeated
#   --train-option=OPTION   any other option of nnet-train; may be repeated
#   --launcher=COMMAND      starts the trainer on several ranks, such as 'mpirun -n 2'
#   --stage=N               0 convert, 1 teacher, 2 distil, 3 student alone, 4 average, 5 evaluate,
#                           6 export
#   --seed=N, --config=FILE

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../scripts/recipe.sh"
add_tools_to_path

data=()
dir=$(exp_folder)/default
teacher_net=small-teacher.conf
student_net=small-student.conf
teacher_steps=10000
student_steps=6000
train_conf=train-small.conf
snapshots=3
held_out=0.02
refresh_positions=16384
data_option=()
train_option=()
launcher=
stage=0
seed=0
parse_options "$@"
require_stage "$stage" 6
((stage > 0 || ${#data[@]} > 0)) || die "give the games to train on with --data (see --help)"
require_counts "$teacher_steps" "$student_steps" "$snapshots"
refuse_option steps "--teacher-steps and --student-steps" "${train_option[@]}"
require_tool nnet-train

teacher_net=$(find_conf "$teacher_net")
student_net=$(find_conf "$student_net")
train_conf=$(find_conf "$train_conf")

chunks=$dir/chunks
nets=(teacher student student-alone)
declare -A steps_of=([teacher]=$teacher_steps [student]=$student_steps [student-alone]=$student_steps)
mkdir -p "$dir/log"

if ((stage <= 0)); then
  log "Stage 0: converting the games; the report is $dir/games.txt"
  require_own "$dir/games.txt" "$chunks"
  logged "$dir/log/convert.log" games-convert --overwrite --validation-fraction="$held_out" \
    "${data_option[@]}" "${data[@]}" "$chunks" |
    tee "$dir/games.txt"
fi

# train NAME ARCHITECTURE OPTION...
train() {
  local out=$dir/$1 steps=${steps_of[$1]} stop
  mkdir -p "$out"
  logged "$dir/log/init.log" nnet-init --config="$2" --seed="$seed" "$out/0.safetensors"
  for stop in $(snapshot_steps "$steps" "$snapshots"); do
    launched nnet-train --config="$train_conf" --seed="$seed" --steps="$steps" --stop-at-step="$stop" \
      --checkpoint-dir="$out/checkpoints" --log-dir="$dir/tensorboard/$1" "${@:3}" \
      "${train_option[@]}" "$out/0.safetensors" "$chunks" "$out/$stop.safetensors"
  done
}

if ((stage <= 1)); then
  log "Stage 1: training the teacher"
  train teacher "$teacher_net"
fi

if ((stage <= 2)); then
  log "Stage 2: distilling the student"
  train student "$student_net" --teacher="$dir/teacher/$teacher_steps.safetensors"
fi

if ((stage <= 3)); then
  log "Stage 3: training the same student without the teacher"
  train student-alone "$student_net"
fi

if ((stage <= 4)); then
  log "Stage 4: averaging $snapshots models of each, and measuring batch norm again"
  for net in "${nets[@]}"; do
    models=()
    for stop in $(snapshot_steps "${steps_of[$net]}" "$snapshots"); do
      models+=("$dir/$net/$stop.safetensors")
    done
    logged "$dir/log/average.log" model-average --overwrite --seed="$seed" --decay=0.5 \
      --refresh-data="$chunks" --refresh-positions="$refresh_positions" \
      "${models[@]}" "$dir/$net/final.safetensors"
  done
fi

if ((stage <= 5)); then
  log "Stage 5: scoring the held-out games; the table is $dir/results.txt"
  {
    printf '%-34s %9s %12s %11s %10s\n' model accuracy policy-loss value-loss positions
    for net in "${nets[@]}"; do
      for model in "$net/${steps_of[$net]}" "$net/final"; do
        logged "$dir/log/evaluate.log" nnet-evaluate --held-out "$dir/$model.safetensors" "$chunks" |
          awk -v model="$model.safetensors" '{ x[$1] = $2 } END { if (NR) printf "%-34s %9.4f %12.4f %11.4f %10d\n",
            model, x["accuracy"], x["policy-loss"], x["value-loss"], x["examples"] }'
      done
    done
  } | tee "$dir/results.txt"
fi

log "Stage 6: exporting $dir/student.onnx; the student's replies to 1. e4 follow"
logged "$dir/log/export.log" policy-export --overwrite "$dir/student/final.safetensors" "$dir/student.onnx"
logged "$dir/log/predict.log" policy-predict --top=4 "$dir/student/final.safetensors" e4
