#!/usr/bin/env bash
# Makes DATA/lang and the alignments DATA/train/ali-gmm.ark.gz, with a small GMM from a flat start.
# Usage: prepare-gmm.sh DATA

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../../scripts/recipe.sh"
# shellcheck source=egs/digits/local/common.sh
. "$here/common.sh"

(($# == 1)) || die "usage: prepare-gmm.sh DATA"
cd "$1"
mkdir -p lang gmm
(cd lang && awk -f "$here/lang.awk" "$here/../conf/lexicon.txt")
for fst in L G; do fstcompile lang/$fst.txt | fstarcsort --sort_type=olabel >lang/$fst.fst; done

normalised_features . train | add-deltas ark:- ark:gmm/feats.ark
gmm-init-mono --train-feats=ark:gmm/feats.ark lang/topo 39 gmm/final.mdl lang/tree
training_graphs . gmm/final.mdl >gmm/graphs.ark
align-equal-compiled ark:gmm/graphs.ark ark:gmm/feats.ark ark:gmm/ali.ark
for gaussians in 0 0 0 0 150 200 250 300 400 500 500 500; do
  gmm-acc-stats-ali gmm/final.mdl ark:gmm/feats.ark ark:gmm/ali.ark gmm/sums
  gmm-est --mix-up=$gaussians gmm/final.mdl gmm/sums gmm/final.mdl
  gmm-align-compiled "${alignment_options[@]}" gmm/final.mdl ark:gmm/graphs.ark ark:gmm/feats.ark \
    ark:gmm/ali.ark
done

compile-graph --self-loop-scale=0.1 lang/tree gmm/final.mdl lang/L.fst lang/G.fst lang/HCLG.fst
gzip -n <gmm/ali.ark >train/ali-gmm.ark.gz
rm gmm/{feats.ark,graphs.ark,ali.ark,sums}
