#!/usr/bin/env bash
# Commentary models. The decoder's rows count tokens, on comments of 64 whose tower outputs are cached;
# a token costs 6 flop for each of the decoder's weights, or 2 to generate. The others count real
# comments over the teacher's tower, which PyTorch runs for every comment, padded to 128 tokens.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs games/annotated

# random_comments COUNT WORDS [zipf]: the first moves with an evaluation get random words instead. All
# are equally likely, which is SentencePiece's worst case, or else as in prose, by Zipf's law.
random_comments() {
  awk -v most="$1" -v size="$2" -v zipf="${3:-}" 'BEGIN { srand(1) }
    NR == FNR { if (/^[a-z]+$/) words[count++] = $0; next }
    function pick() { return zipf ? int(count ^ rand()) * 7919 % count : int(rand() * count) }
    /^\[Event / && made >= most { exit }
    {
      while (made < most && match($0, /\{\[%eval [^}]*/)) {
        text = ""
        for (i = 0; i < size; i++) text = text " " words[pick()]
        $0 = substr($0, 1, RSTART) text substr($0, RSTART + RLENGTH)
        made++
      }
      print
    }' /usr/share/dict/american-english <(zcat data/games/tcec-evals.pgn.gz || true)
}

prepare="commentary-prepare --validation-fraction=0 --drop-from-bytes=4096"
init() { quietly nnet-init --config=egs/commentary/conf/full.conf "$@"; }

# train WORKLOAD MODEL DATA UNITS-A-COMMENT BATCH STEPS [OPTIONS]
train() { units=$4 steady "$1" "$5" "$6" "nnet-train $d --batch-size=$5 --steps=@ ${7:-} $2 $3 - >/dev/null"; }

# Of 70 words, 64 tokens are kept.
random_comments 16 70 >few.pgn
random_comments 160 70 >more.pgn
random_comments 200 70 >1.pgn
random_comments 2000 70 >10.pgn
random_comments 10000 12 zipf >1.prose.pgn
random_comments 100000 12 zipf >10.prose.pgn
on "$cores"
peer_run gzip 2000 "gzip -c 10.pgn"
cost=read=$(bytes 10.pgn)/2000 tenfold "commentary-prepare (comments)" 2000 "$prepare $t @.pgn out"
mv out long
peer_run gzip 100000 "gzip -c 10.prose.pgn"
cost=read=$(bytes 10.prose.pgn)/100000 tenfold "commentary-prepare, 100,000 like prose" 100000 "$prepare $t @.prose.pgn out"
# shellcheck disable=SC2086
for name in few more; do quietly $prepare $name.pgn $name >/dev/null; done
ln -s few 1.comments
ln -s more 10.comments
pieces=$(quietly commentary-prepare --validation-fraction=0 data/games/annotated/*.pgn.gz real | reported vocabulary)
quietly nnet-init --config=egs/policy/conf/teacher.conf teacher
quietly nnet-init --kind=policy --blocks=1 --channels=256 shallow
init --tower=shallow --vocabulary=long --max-length=64 decoder
init --tower=shallow --vocabulary=long --max-length=64 --layers=2 --width=100 --heads=5 --feed-forward=300 odd
init --tower=teacher --vocabulary=real whole
n=$(weights decoder)
# With one token that counts in each comment, tokens are comments.
real_comments=(--tower-blocks=19 --vocabulary="$pieces" --length=1 --pad-to=128)

peer_torch tokens commentary_torch.py speed "$t" --batch-size=16 --steps=2
cost="flop=6*$n" train "Decoder, 6×512, batch 16 (tokens)" decoder few 64 16 5
neighbour decoder
cost="flop=6*$(weights odd)" train "Decoder, 2×100, 5 heads" odd few 64 16 20
cost="flop=2*$n" tenfold "nnet-evaluate, decoder" "160 * 64" "nnet-evaluate $d decoder @.comments"
# An untrained model writes comments of the greatest length.
echo "1. Nf3 Nf6 2. Ng1 Ng8 *" >1.moves
repeated 10 1.moves >10.moves
cost="flop=2*$n" tenfold "commentary-generate, 4 and 40 moves" "40 * 63" "commentary-generate $d decoder @.moves out"
peer_torch tokens commentary_torch.py speed "$t" --batch-size=8 --steps=2 "${real_comments[@]}"
train "Real comments, no cache, batch 8 (comments)" whole real 1 8 10 --tower-cache=0

on GPU
peer_torch tokens commentary_torch.py speed --baseline=tuned --steps=200
want="1.35e6 2.1e6" cost="flop=6*$n" train Decoder decoder long 64 256 1000
peer_torch tokens commentary_torch.py speed --baseline=tuned --steps=100 "${real_comments[@]}"
want="3 5" train "Real comments, tower cached" whole real 1 256 1000
want="3 5" train "Real comments, no cache" whole real 1 256 500 --tower-cache=0
