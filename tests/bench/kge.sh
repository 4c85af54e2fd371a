#!/usr/bin/env bash
# Graph training through kge-train-kvsall, in examples a second. An example costs 6 flop for each
# number of each entity. To compare with LibKGE's hybrid job, set $HONE_LIBKGE to a command that runs
# it on CoDEx-S and prints examples per CPU second.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs kg
declare -A entities=([codex-s]=2034 [fb15k-237]=14541 [wn18rr]=40943 [pooled]=14541)
for graph in codex-s fb15k-237 wn18rr; do quietly kge-prepare "data/kg/$graph" "$graph" >/dev/null; done
# With few triples to validate on, so that a short run is short.
quietly kge-prepare --pool --valid-fraction=0.001 fb15k-237 pooled >/dev/null
tool="kge-train-kvsall --config=egs/kge/conf/benchmark.conf --validation-epochs=1e6"

# train WORKLOAD GRAPH DIMENSION BATCH STEPS [OPTIONS]. An epoch's last batch is short, and counting it
# as full adds up to 3% to a rate.
train() {
  cost=${cost-flop=6*$3*${entities[$2]}} steady "$1" "$4" "$5" \
    "$tool $d --dimension=$3 --batch-size=$4 --steps=@ ${6:-} $2 - >/dev/null"
}

# epochs WORKLOAD GRAPH EXAMPLES-AN-EPOCH EPOCHS [OPTIONS]
epochs() {
  cost=${cost-flop=6*256*${entities[$2]}} further_steps "$1" "$3" "$4" "$tool $d --epochs=@ ${5:-} $2 - >/dev/null"
}

on 1
peer LibKGE "$([[ -z ${HONE_LIBKGE:-} ]] || bash -c "$HONE_LIBKGE")"
cost='' want="20 30" epochs "CoDEx-S, nine query types (examples)" codex-s 49988 3 --queries=all
peer_torch examples kge_torch.py --epochs=4 data/kg/codex-s
want="1.4 1.7" epochs "CoDEx-S, complex" codex-s 11867 7

neighbour complex
for scorer in distmult cp simple; do train $scorer codex-s 256 1024 21 --scorer=$scorer; done
# An example also meets its relation's matrix, and TuckER makes the 42 matrices once for each batch.
cost="flop=6*128*(2034+128)" train "rescal, dimension 128" codex-s 128 1024 21 --scorer=rescal
cost="flop=6*128*(2034+128+42*64*128/1024)" train "tucker, dimension 128" codex-s 128 1024 21 --scorer=tucker
cost="flop=6*288*(2034+32*22*22)" train "conve, dimension 288" codex-s 288 256 31 "--scorer=conve --reciprocal=true"
for scorer in transe rotate; do
  for norm in 1 2; do train "$scorer, L$norm" codex-s 256 1024 11 "--scorer=$scorer --distance-norm=$norm"; done
done
train "complex, bce" codex-s 256 1024 21 "--loss=bce --label-smoothing=0.1"
train "complex, two hops" codex-s 256 1024 21 --queries=sp_2
defaults="--entity-dropout=0.1 --relation-dropout=0.1 --penalty=n3 --reciprocal=true"
train "complex, dropout and n3" codex-s 256 1024 21 "$defaults"
train "complex, dimension 102" codex-s 102 1024 41
train "complex, batch 100" codex-s 256 100 200
# In 1vsall an example is a triple, which asks two queries.
cost="flop=12*256*2034" train "complex, 1vsall" codex-s 256 1024 11 --regime=1vsall

on "$cores"
epochs "CoDEx-S, complex" codex-s 11867 7
neighbour complex
# A batch ends with the epoch.
cost="flop=12*64*2034" train "complex, 1vsall, dimension 64, batch 65,536" codex-s 64 32888 5 \
  "--regime=1vsall --batch-size=65536"
train "FB15k-237, dropout and n3, batch 256" pooled 256 256 30 "$defaults"

# The targets are an H100's seconds for an epoch, as rates.
on GPU
# and_fused WORKLOAD GRAPH EXAMPLES-AN-EPOCH EPOCHS [OPTIONS] adds a row with --fused-loss.
and_fused() {
  epochs "$@"
  neighbour "separate passes"
  epochs "$1, fused loss" "$2" "$3" "$4" "${5:-} --fused-loss"
  peer "" ""
}
peer_torch examples kge_torch.py --gpu data/kg/fb15k-237
want="6.24e6 9.98e6" and_fused FB15k-237 fb15k-237 149689 300
peer_torch examples kge_torch.py --gpu data/kg/wn18rr
want="2.88e6 4.14e6" and_fused WN18RR wn18rr 103509 200
and_fused "WN18RR, label smoothing" wn18rr 103509 100 --label-smoothing=0.1
and_fused "WN18RR, bce" wn18rr 103509 100 "--loss=bce --label-smoothing=0.1"
for scorer in transe rotate; do
  epochs "FB15k-237, $scorer, L1" fb15k-237 149689 10 "--scorer=$scorer --distance-norm=1"
done
cost='' want="3.58e6 9.01e6" and_fused "FB15k-237, nine query types" fb15k-237 450719 100 --queries=all
want="585e3 1.75e6" further_steps "FB15k-237, a step and a validation (triples)" 17535 200 \
  "$tool $d --validation-epochs=1e-6 --steps=@ fb15k-237 - >/dev/null"
