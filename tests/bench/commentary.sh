#!/usr/bin/env bash
# Commentary models through nnet-train. The decoder's rows count tokens a second, on comments of 64
# tokens whose tower outputs are cached. The others count real comments a second over the teacher's
# tower, which PyTorch runs for every comment, padded to 128 tokens. A rate comes from the difference
# between a long run and a short one, so that set-up and the filling of the cache are left out.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

games=$test_data/games
if [[ ! -d $games/annotated ]]; then
  row "Commentary (no reference data)" "" PyTorch "" - -
  exit
fi

# The first N moves with an evaluation get 70 random words instead, of which 64 tokens are kept.
random_comments() {
  awk -v most="$1" 'NR == FNR { if (/^[a-z]+$/) words[count++] = $0; next }
    /^\[Event / && made >= most { exit }
    {
      while (made < most && /\{\[%eval [^}]*\}/) {
        for (text = ""; split(text, parts) < 70;) text = text " " words[int(rand() * count)]
        made += sub(/\{\[%eval [^}]*\}/, "{" text "}")
      }
      print
    }' /usr/share/dict/american-english <(zcat "$games/tcec-evals.pgn.gz" || true)
}

prepare() { quietly commentary-prepare --validation-fraction=0 "$@" >"$work/report"; }
init() { quietly nnet-init --config="$root/egs/commentary/conf/full.conf" "$@"; }

random_comments 4096 | prepare --drop-from-bytes=4096 - "$work/long"
random_comments 32 | prepare --drop-from-bytes=4096 - "$work/few"
prepare "$games"/annotated/*.pgn.gz "$work/real"
pieces=$(reported vocabulary <"$work/report")
quietly nnet-init --config="$root/egs/policy/conf/teacher.conf" "$work/teacher"
quietly nnet-init --kind=policy --blocks=1 --channels=256 "$work/shallow"
init --tower="$work/shallow" --vocabulary="$work/long" --max-length=64 "$work/decoder"
init --tower="$work/teacher" --vocabulary="$work/real" "$work/whole"

# seconds MODEL DATA BATCH STEPS OPTION...
seconds() {
  quietly nnet-train --batch-size="$3" --steps="$4" "${@:5}" "$work/$1" "$work/$2" "$work/out"
  calculate "$3 * $4 / $(logged examples-per-second)"
}

# Comments a second: rate MODEL DATA BATCH FEW-STEPS FURTHER-STEPS OPTION...
rate() {
  local short long
  short=$(seconds "${@:1:4}" "${@:6}")
  long=$(seconds "${@:1:3}" $(($4 + $5)) "${@:6}")
  calculate "$3 * $5 / ($long - $short)"
}

torch_rate() {
  have_torch || return 0
  quietly python3 "$root/tests/bench/commentary_torch.py" speed "$@" | reported tokens-per-second
}
# With one token that counts in each comment, tokens are comments.
real_comments=(--tower-blocks=19 --vocabulary="$pieces" --length=1 --pad-to=128)

on_cpu=(--use-gpu=no --num-threads=2)
steps=${CPU_STEPS:-4}
peer=$(torch_rate --batch-size=32 --steps="$steps")
ours=$(rate decoder few 32 1 "$steps" "${on_cpu[@]}")
row "Commentary decoder, 2 threads" "$(calculate "64 * $ours")" PyTorch "$peer" - - "$(peak_memory)"
# An hour's worth, since the table has whole numbers.
peer=$(torch_rate --batch-size=16 --steps="$steps" "${real_comments[@]}")
ours=$(rate whole real 16 1 "$steps" --tower-cache=0 "${on_cpu[@]}")
row "Real comments an hour, no cache, 2 threads" "$(calculate "3600 * $ours")" PyTorch \
  "${peer:+$(calculate "3600 * $peer")}" - - "$(peak_memory)"

decoder='' cached='' uncached='' decoder_peer=1057000 real_peer='' whose="peer on an H100"
if have_gpu; then
  decoder=$(rate decoder long 256 100 1000 --use-gpu=yes)
  decoder=$(calculate "64 * $decoder")
  cached=$(rate whole real 256 200 1000 --use-gpu=yes)
  uncached=$(rate whole real 256 200 500 --use-gpu=yes --tower-cache=0)
  if python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
    decoder_peer=$(torch_rate --baseline=tuned --steps=200)
    real_peer=$(torch_rate --baseline=tuned --steps=100 "${real_comments[@]}")
    whose="peer on this card"
  fi
fi
row "Commentary decoder, GPU ($whose)" "$decoder" "tuned PyTorch" "$decoder_peer" 1.28 1.99
row "Real comments, tower cached, GPU" "$cached" "tuned PyTorch" "$real_peer" 3 5
row "Real comments, no cache, GPU" "$uncached" "tuned PyTorch" "$real_peer" 3 5
