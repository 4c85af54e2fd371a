#!/usr/bin/env bash
# Joins each speaker's recordings into strings of 3 to 7 digits, and writes their MFCCs and words to
# DATA/train and DATA/test. Every third speaker, in the order of their names, is for testing.
# Usage: prepare-features.sh CORPUS DATA

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../../scripts/recipe.sh"
export LC_ALL=C

(($# == 2)) || die "usage: prepare-features.sh CORPUS DATA"
recordings=$(realpath -m "$1/recordings")
[[ -d $recordings ]] || die "expected the corpus's folder of recordings at $recordings"
mkdir -p "$2"/{train,test}
cd "$2"

# Lines of SET UTTERANCE SPEAKER DIGIT FILE. The shuffle is the same with any awk.
find "$recordings/" -regextype posix-extended -regex '.*/[0-9]_[a-z]+_[0-9]+\.wav' -printf '%f\n' |
  sort | awk -F _ '{ key = (key * 48271 + 12345) % 2147483647; print $2, key, $1, $0 }' |
  sort -k1,1 -k2,2n | awk '
    $1 != speaker { speaker = $1; speakers++; left = 0 }
    left-- == 0 { left = 2 + ++strings % 5 }
    { printf "%s %s-%05d %s %s %s\n", speakers % 3 ? "train" : "test", $1, strings, $1, $3, $4 }
  ' >recordings.txt
grep -q ^test recordings.txt ||
  die "expected files such as 7_theo_12.wav from three or more speakers in $recordings"

for set in train test; do
  awk -v set=$set '$1 == set { print $2, $3 }' recordings.txt | uniq >$set/utt2spk
  awk -v set=$set '
    NR == FNR { word[NR - 1] = $1; next }
    $1 == set { text[$2] = text[$2] " " word[$4] }
    END { for (utterance in text) print utterance text[utterance] }
  ' "$here/../conf/lexicon.txt" recordings.txt | sort >$set/text

  # Matrices that follow one another under one key become one.
  awk -v set=$set '$1 == set { print $2, $5 }' recordings.txt |
    (cd "$recordings" &&
      compute-mfcc-feats --sample-frequency=8000 --use-energy=false --dither=0 scp:- ark,t:-) |
    awk '
      $2 == "[" { if ($1 != key) print (key ? "]\n" : "") $1, "["; key = $1; parts++; next }
      { sub(/]/, ""); print }
      END { print "]"; exit parts != expected }
    ' expected="$(grep -c "^$set" recordings.txt)" |
    copy-feats ark:- ark,scp:$set/feats.ark,$set/feats.scp ||
    die "cannot read all the recordings, which must be 8 kHz WAV files"

  awk '{ list[$2] = list[$2] " " $1 } END { for (speaker in list) print speaker list[speaker] }' \
    $set/utt2spk | sort | compute-cmvn-stats --spk2utt=ark:- scp:$set/feats.scp ark:$set/cmvn.ark
done
