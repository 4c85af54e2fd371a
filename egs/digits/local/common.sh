# shellcheck shell=bash
# Steps that more than one of the recipe's scripts take. They write archives to standard output.

# normalised_features DATA SET: the paths in a feats.scp are relative to DATA.
normalised_features() (
  cd "$1" && apply-cmvn --utt2spk="ark:$2/utt2spk" "ark:$2/cmvn.ark" "scp:$2/feats.scp" ark:-
)

# word_ids DATA SET
word_ids() {
  awk '
    { sub(/\r$/, "") }
    NR == FNR { id[$1] = $2; next }
    {
      for (i = 2; i <= NF; i++) {
        if (!($i in id)) {
          printf "%s:%d: the word %s is not in words.txt\n", FILENAME, FNR, $i >"/dev/stderr"
          exit 1
        }
        $i = id[$i]
      }
      print
    }' "$1/lang/words.txt" "$1/$2/text"
}

# training_graphs DATA MODEL
training_graphs() {
  word_ids "$1" train | compile-train-graphs "$1/lang/tree" "$2" "$1/lang/L.fst" ark:- ark:-
}

# shellcheck disable=SC2034
alignment_options=(--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=100)
