#!/usr/bin/env bash
# Makes a small input of every kind in the present folder.
set -euo pipefail

for opening in e4 d4 c4 g3; do
  printf '[Result "1-0"]\n\n1. %s {+0.20/9} Nf6 {-0.10/9} 2. a3 {+0.30/9} 1-0\n\n' $opening
done >games.pgn
binpack-convert games.pgn games.binpack
printf '%s\n' '8/8/1k6/8/8/8/5Q2/6K1 b - - 0 1' >fens.txt
nnet-init --width=16 nnue.model
nnue-export nnue.model net.bin

printf '1. e4 {white takes the centre} e5 {black takes the centre} *\n' >comments.pgn
printf '%s\n' white black takes the centre >words.txt
commentary-prepare --word-list=words.txt --validation-fraction=0 --vocabulary-type=bpe \
  comments.pgn comments
nnet-init --kind=policy --blocks=1 --channels=8 --value-width=4 policy.model
nnet-init --kind=commentary --tower=policy.model --vocabulary=comments --layers=1 --width=16 \
  --heads=1 --feed-forward=16 --max-length=8 commentary.model

for subject in {0..9}; do
  for step in {1..4}; do
    printf 'e%d\tr%d\te%d\n' "$subject" $((step % 2)) $(((subject + step) % 10))
  done
done >graph.tsv
kge-train-kvsall --use-gpu=no --dimension=4 --steps=1 graph.tsv graph.model

cat >transitions.txt <<'END'
<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> 2 1 0 0 2 0 1 </Triples>
<LogProbs> [ 0 -0.3 -1.4 -0.3 -1.4 ] </LogProbs> </TransitionModel>
END
nnet-init --kind=tdnn --input-dim=2 --width=4 --input-splice=0 --splices=0 \
  --transition-model=transitions.txt speech.mdl
frames='<I1V> 2 <I1> 0 0 0 <I1> 0 1 0'
features=$'[\n 1 2\n 3 5 ]'
input="<NnetIo> input $frames $features </NnetIo>"
lattice=$'\n0 1 1 0 1,1\n0 1 3 0 1,1\n1 2 2 0 1,1\n2 0,0\n\n'
echo "a $features" >features.ark
for key in a b; do
  echo "$key <Nnet3Eg> <NumIo> 2 $input <NnetIo> output $frames rows=2 dim=2 [ 0 1 ]" \
    "dim=2 [ 1 1 ] </NnetIo> </Nnet3Eg>" >>frames.egs
  echo "$key <Nnet3DiscriminativeEg> <NumInputs> 1 $input <NumOutputs> 1 <NnetDiscriminativeSup>" \
    "output $frames <DiscriminativeSupervision> <Weight> 1 <NumSequences> 1 <FramesPerSeq> 2" \
    "<NumAli> [ 1 2 ] <DenLat> $lattice</DiscriminativeSupervision> <DW> [ 1 1 ]" \
    "</NnetDiscriminativeSup> </Nnet3DiscriminativeEg>" >>lattices.degs
done
