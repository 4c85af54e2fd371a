#!/usr/bin/env bash
# Trains a model that comments on chess moves, and has it annotate some games. Rerun the same command
# to carry on after a stop.
#
#   egs/commentary/run.sh --data=annotated.pgn --games=plain.pgn     # small nets, for a laptop
#   egs/commentary/run.sh --games=plain.pgn --config=egs/commentary/conf/facts.recipe
#   egs/commentary/run.sh --data=annotated.pgn --tower=teacher.safetensors \
#     --config=egs/commentary/conf/full.recipe
#
#   --data=PGN              annotated games, or commentary chunks; may be repeated
#   --facts=N               in place of --data: N of --games, with generated comments that state each
#                           move's piece, square, capture and check. Needs python-chess
#   --judged-games=N        with --facts: the first N games are held out, annotated and judged
#   --tower=MODEL           a trained policy model; by default a small one is trained
#   --games=PGN             games with results, for that and for --facts; by default --data
#   --tower-steps=N         updates of the small tower
#   --tower-option=OPTION   any other option of nnet-train for it; may be repeated
#   --net=FILE              the decoder's architecture: a path, or a name in conf/
#   --train-conf=FILE       options of nnet-train, likewise
#   --steps=N               updates of the decoder
#   --annotate=PGN          the games to annotate; by default the first --data, if that is PGN
#   --dir=FOLDER            where everything is written
#   --data-option=OPTION    an option of commentary-prepare; may be repeated
#   --train-option=OPTION   any other option of nnet-train, for the decoder; may be repeated
#   --launcher=COMMAND      starts the trainer on several ranks, such as 'mpirun -n 2'
#   --stage=N               0 generate facts, 1 prepare, 2 tower, 3 train, 4 evaluate, 5 annotate
#   --seed=N, --config=FILE

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../scripts/recipe.sh"
add_tools_to_path

data=()
facts=
judged_games=100
tower=
games=
tower_steps=2000
tower_option=()
net=small.conf
train_conf=train-small.conf
steps=2000
annotate=
dir=$(exp_folder)/default
data_option=()
train_option=()
launcher=
stage=0
seed=0
parse_options "$@"
require_stage "$stage" 5
if [[ -n $facts ]]; then
  [[ -n $games && ${#data[@]} == 0 && -z $annotate ]] ||
    die "--facts needs --games, and takes neither --data nor --annotate"
  data=("$dir/facts.pgn")
  annotate=$dir/judged.pgn
  data_option=(--vocabulary-type=bpe "${data_option[@]}")
else
  ((${#data[@]} > 0)) || die "give annotated games with --data, or --facts (see --help)"
  [[ -z $tower || -z $games ]] || die "--games has no effect with --tower and without --facts"
  [[ -n $annotate || ${data[0],,} != *.pgn* ]] || annotate=${data[0]}
fi
require_tool commentary-prepare
net=$(find_conf "$net")
train_conf=$(find_conf "$train_conf")

examples=$dir/examples
model=$dir/final.safetensors
logs=$dir/log/commentary
require_own "$logs" "$dir"/{facts.pgn,judged.pgn,examples,annotated.pgn,{tower,final}.safetensors}
mkdir -p "$logs"

fact_tool() {
  PATH=${XDG_CACHE_HOME:-$HOME/.cache}/hone/python/bin:$PATH python3 -B "$here/local/facts.py" "$@"
}

if [[ -n $facts ]] && ((stage <= 0)); then
  log "Stage 0: generating comments for $facts games"
  fact_tool --help >/dev/null || die "--facts needs python-chess: scripts/install-deps.sh peers"
  fact_tool strip --games="$judged_games" "$games" >"$annotate"
  fact_tool write --skip="$judged_games" --games="$facts" "$games" >"${data[0]}"
fi

if ((stage <= 1)); then
  log "Stage 1: cleaning the comments, and making a vocabulary"
  logged "$logs/prepare.log" commentary-prepare --overwrite --seed="$seed" "${data_option[@]}" \
    "${data[@]}" "$examples" | tee "$dir/examples.txt"
fi

if [[ -z $tower ]]; then
  tower=$dir/tower.safetensors
  if ((stage <= 2)); then
    log "Stage 2: training a small policy network, whose tower will read the board"
    tower_games=("${data[@]}")
    [[ -n $facts || -z $games ]] || tower_games=("$games")
    logged "$logs/init.log" nnet-init --config="$here/conf/tower.conf" --seed="$seed" "$dir/tower-0.safetensors"
    launched nnet-train --config="$here/conf/train-tower.conf" --seed="$seed" \
      --steps="$tower_steps" --checkpoint-dir="$dir/tower-checkpoints" \
      --log-dir="$dir/tensorboard/tower" \
      "${tower_option[@]}" "$dir/tower-0.safetensors" "${tower_games[@]}" "$tower"
  fi
fi

if ((stage <= 3)); then
  log "Stage 3: training the decoder"
  logged "$logs/init.log" nnet-init --config="$net" --tower="$tower" --vocabulary="$examples" \
    --seed="$seed" "$dir/0.safetensors"
  launched nnet-train --config="$train_conf" --seed="$seed" --steps="$steps" \
    --checkpoint-dir="$dir/checkpoints" --log-dir="$dir/tensorboard/commentary" \
    "${train_option[@]}" "$dir/0.safetensors" "$examples" "$model"
fi

if [[ -d $examples/Validation ]] && ((stage <= 4)); then
  log "Stage 4: scoring the held-out comments"
  logged "$logs/evaluate.log" nnet-evaluate "$model" "$examples/Validation" | tee "$dir/validation.txt"
fi

if [[ -n $annotate ]]; then
  log "Stage 5: writing $dir/annotated.pgn"
  logged "$logs/generate.log" commentary-generate --overwrite --seed="$seed" "$model" "$annotate" \
    "$dir/annotated.pgn"
  [[ -z $facts ]] || fact_tool judge "$dir/annotated.pgn" | tee "$dir/facts.txt"
fi
