#!/usr/bin/env bash
# The graph tools on random graphs of 5,000 and 50,000 entities, with 20 triples for each.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

# graph ENTITIES FORMAT. A few entities have most of the triples.
graph() {
  awk -v n="$1" -v format="$2" 'BEGIN {
    for (i = 0; i < 20 * n; i++) printf format, i % n, 50 * rand() ^ 2, n * rand() ^ 3 }'
}

for size in 1 10; do
  graph $((size * 5000)) 'entity%d\trelation%d\tentity%d\n' >$size.tsv
  graph $((size * 5000)) '"entity, %d",relation%d,"entity, %d"\n' >$size.csv
  graph $((size * 5000)) '<urn:entity:%d> <urn:relation:%d> <urn:entity:%d> .\n' >$size.nt
  gzip -1 -k $size.tsv
  quietly kge-prepare --valid-fraction=$((100 / size))e-5 --test-fraction=$((1000 / size))e-5 $size.tsv $size.graph >/dev/null
  quietly kge-train-kvsall --use-gpu=no --steps=1 --dimension=128 $size.graph $size.model
  quietly kge-train-kvsall --use-gpu=no --steps=1 --dimension=128 --scorer=transe --batch-size=16 $size.graph $size.transe
done
awk 'NR <= 500 { print $1 "\t" $2 "\t_" }' 1.tsv >queries.tsv

on 1
peer_run "sort -u" 1e6 "env LC_ALL=C sort -u --parallel=1 10.tsv"
for format in tsv csv nt; do
  cost=read=$(bytes 10.$format)/1e6 tenfold "kge-prepare, $format (triples)" 1e6 "kge-prepare $t @.$format out"
done
cost=inflate=$(bytes 10.tsv)/1e6 tenfold "kge-prepare, tsv.gz" 1e6 "kge-prepare $t @.tsv.gz out"
cost=read=$(bytes 10.graph)/1e6 tenfold "kge-train-kvsall, one step, nine query types" 1e6 \
  "kge-train-kvsall $d --steps=1 --dimension=16 --queries=all @.graph out"

peer "" ""
cost="flop=2*128" tenfold "kge-evaluate, 2,000 queries (scores)" "2000 * 50000" "kge-evaluate $d @.model"
neighbour kge-evaluate
cost="flop=2*128" tenfold "kge-evaluate, transe" "2000 * 50000" "kge-evaluate $d @.transe"
cost="flop=2*128" tenfold "kge-predict, 500 queries" "500 * 50000" "kge-predict $d --queries=queries.tsv @.model"

peer_run cp "50000 * 128" "cp --reflink=never 10.model out"
cost=read=8
tenfold "kge-predict, one query (weights)" "50000 * 128" "kge-predict $d @.model entity1 relation1 _"
for format in tsv npy ark; do
  tenfold "kge-export, $format" "50000 * 128" "kge-export $t --format=$format @.model out.$format"
done
