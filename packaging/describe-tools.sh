#!/usr/bin/env bash
# Writes a man page for each tool, and completion.bash for all, from what the tools say of themselves.
#
# Usage: packaging/describe-tools.sh FOLDER-OF-THE-TOOLS PREFIX OUT-FOLDER
#
# A tool's table is its usage, and then a row for each option of each variant, with the columns
# variant, section, name, type (`value`, `switch` or `bare`), default and help.

set -euo pipefail
here=$(realpath "$(dirname "$0")")
tools=$1
out=$3
export PREFIX=$2 HONE_HELP_TABLE=1
VERSION=$("$tools/model-info" --version | sed -n 's/^hone //p')
DATE=$(date -u -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}" +%F)
export VERSION DATE
models=$(mktemp -d)
trap 'rm -rf "$models"' EXIT

quietly() { "$tools/$1" --print-args=false --verbose=-1 "${@:2}" >/dev/null; }

# The options of nnet-train and nnet-evaluate come from the model, so it takes one of each kind.
make_models() (
  cd "$models"
  echo '1. e4 {The pawn takes the centre and opens two lines.} *' >game.pgn
  quietly commentary-prepare --word-list=none --validation-fraction=0 game.pgn words
  quietly nnet-init --width=16 nnue
  quietly nnet-init --style=stockfish-master --width=2 master
  quietly nnet-init --kind=policy --blocks=1 --channels=16 policy
  quietly nnet-init --kind=commentary --tower=policy --vocabulary=words --layers=1 --width=64 commentary
  quietly nnet-init --kind=tdnn --pdfs=2 --width=16 speech
)

# rows VARIANT TOOL [WORD]
rows() {
  "$tools/$2" --help "${@:3}" | awk -v variant="$1" '/\t/ { print variant "\t" $0 }'
  printf '%s\tCommon options\tconfig\tvalue\t\tA file of options, one a line\n' "$1"
}

table() {
  local kind
  "$tools/$1" --help | grep -v $'\t'
  case $1 in
    nnet-init)
      for kind in $(rows "" "$1" | sed -n 's/.*\tkind\t.*\[\(.*\)\]$/\1/p' | tr '|' ' '); do
        rows "with --kind=$kind" "$1" --kind="$kind"
      done
      ;;
    nnet-train | nnet-evaluate)
      kind="for NNUE models, with the bullet style's defaults"
      rows "$kind" "$1" "$models/nnue" | tee "$models/bullet"
      rows "$kind" "$1" "$models/master" | awk -F '\t' -v OFS='\t' 'NR == FNR { shown[$3]; next }
        !($3 in shown) { $2 = "For the style stockfish-master only"; print }' "$models/bullet" -
      for kind in policy commentary speech; do rows "for $kind models" "$1" "$models/$kind"; done
      ;;
    *) rows "" "$1" ;;
  esac
}

# A script's help lists its options as `--name VALUE   meaning`, and gives no rows.
script_rows() {
  grep -e '^  --' | sed 's/^  //; s/  .*//; s/, /\n/g' |
    sed -E 's/^--([a-z-]+)$/\t\t\1\tbare\t\t/; s/^--([a-z-]+) (.*\|.*)/\t\t\1\tvalue\t\t[\2]/;
            s/^--([a-z-]+) .*/\t\t\1\tvalue\t\t/'
}

man_page() { awk -F '\t' -v tool="$1" -f "$here/man-page.awk" >"$out/$1.1"; }
completions() { awk -F '\t' -v tool="$1" -f "$here/completions.awk" >>"$out/completion.bash"; }

make_models
cat "$here/completion.bash" >"$out/completion.bash"
for main in "$here"/../tools/*.cc; do
  tool=$(basename "$main" .cc)
  table "$tool" >"$models/table"
  man_page "$tool" <"$models/table"
  completions "$tool" <"$models/table"
done
"$here/../scripts/run-jobs" --help 2>"$models/table"
man_page run-jobs <"$models/table"
script_rows <"$models/table" | completions run-jobs
