#!/usr/bin/env bash
# Trains knowledge-graph embeddings, ranks the test triples, and shows some predictions. Rerun the
# same command to carry on after a stop.
#
#   egs/kge/run.sh                                 # WordNet's mammals, small enough for a laptop
#   egs/kge/run.sh --data=facts.csv --dir=exp/facts
#   egs/kge/run.sh --download=fb15k-237 --conf=egs/kge/conf/complex-kvsall.conf
#
#   --data=GRAPH            a folder of train, valid and test files, or one file of triples
#   --download=NAME         umls, kinship, nations, codex-s, codex-m, wn18rr or fb15k-237
#   --mirror=URL            where to download from instead of GitHub
#   --dir=FOLDER            where everything is written; exp/NAME-OF-THE-GRAPH by default
#   --conf=FILE             the trainer's options, such as a recipe from conf/
#   --data-option=OPTION    an option of kge-prepare, such as --columns=sop; may be repeated
#   --train-option=OPTION   an option of kge-train-kvsall; may be repeated
#   --launcher=COMMAND      starts the trainer on several ranks, such as 'mpirun -n 2'
#   --stage=N               0 get the data, 1 prepare, 2 train, 3 evaluate, 4 export, 5 predict
#   --seed=N, --config=FILE

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../scripts/recipe.sh"
add_tools_to_path

data=
download=
mirror=
dir=
conf=
data_option=()
train_option=()
launcher=
stage=0
seed=0
parse_options "$@"
[[ -z $data || -z $download ]] || die "give --data or --download, not both"
[[ -z $mirror || -n $download ]] || die "--mirror has no effect without --download"
require_stage "$stage" 5
[[ -z $conf || -f $conf ]] || die "cannot read $conf; the recipes are in $here/conf"
require_tool kge-train-kvsall

name=$(basename "${data:-${download:-wordnet}}")
dir=${dir:-$(exp_folder)/$name${conf:+-$(basename "$conf" .conf)}}
graph=$dir/prepared.graph
model=$dir/final.safetensors
[[ ! $data -ef $dir ]] || die "--dir is the folder of --data; give another --dir"
require_own "$graph" "$dir"/{graph.txt,test.txt,entities.tsv,relations.tsv}
mkdir -p "$dir/log"

if [[ -n $download ]]; then
  data=$dir/$download
  if [[ $stage -le 0 && ! -d $data ]]; then
    log "Stage 0: downloading $download"
    "$here/local/download.sh" "$download" "$data" "$mirror"
  fi
elif [[ -z $data ]]; then
  data=$dir/mammals.tsv
  if ((stage <= 0)); then
    log "Stage 0: making a graph of the mammals in WordNet"
    wordnet=/usr/share/wordnet
    [[ -f $wordnet/data.noun ]] || "$here/../../scripts/install-deps.sh" graphs
    awk -v root=mammal.n.01 -f "$here/local/wordnet.awk" "$wordnet/index.noun" \
      "$wordnet/data.noun" >"$data"
  fi
fi

if ((stage <= 1)); then
  log "Stage 1: checking and packing the graph; the report is $dir/graph.txt"
  report=$(kge-prepare --print-args=false --overwrite --seed="$seed" "${data_option[@]}" \
    "$data" "$graph")
  echo "$report" >"$dir/graph.txt"
fi

if ((stage <= 2)); then
  log "Stage 2: training"
  launched kge-train-kvsall ${conf:+--config="$conf"} --seed="$seed" \
    --checkpoint-dir="$dir/checkpoints" --log-dir="$dir/tensorboard" \
    "${train_option[@]}" "$graph" "$model"
fi

if ((stage <= 3)); then
  log "Stage 3: ranking the test triples"
  logged "$dir/log/evaluate.log" kge-evaluate --split=test "$model" "$graph" | tee "$dir/test.txt"
fi

if ((stage <= 4)); then
  log "Stage 4: exporting $dir/entities.tsv and $dir/relations.tsv"
  for table in entities relations; do
    logged "$dir/log/export.log" kge-export --overwrite --table="$table" "$model" "$dir/$table.tsv"
  done
fi

# Normally those of the first training triple; names that the table escapes are passed over.
first_name() { awk -F '\t' '$1 !~ /^["\047]|\\/ { print $1; exit }' "$dir/$1.tsv"; }
log "Stage 5: the best answers to one query; without --hide=none only new facts are shown"
logged "$dir/log/predict.log" kge-predict --top=5 --hide=none --type=sp_ -- "$model" \
  "$(first_name entities)" "$(first_name relations)"
