#!/usr/bin/env bash
# On a GPU, through the real tools: a short fp32 run of the student must end where the CPU's does,
# with graphs and without; long runs in mixed precision must end near fp32's, with a teacher and
# without, with fused convolutions and without; and both networks must train as fast as required.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

games=$test_data/games/tcec-evals.pgn.gz
[[ -e $games ]] || {
  echo "FAILED  $games is missing"
  exit 1
}
quietly games-convert "$games" "$work/chunks" >/dev/null
quietly nnet-init --config="$root/egs/policy/conf/student.conf" "$work/0"

# train OUT OPTION...
train() { quietly nnet-train "${@:2}" "$work/0" "$work/chunks" "$work/$1"; }

# held_out KEY MODEL OPTION...
held_out() {
  quietly nnet-evaluate --held-out --use-gpu=yes "${@:3}" "$work/$2" "$work/chunks" | reported "$1"
}

short=(--optimizer=momentum --steps=6 --batch-size=64 --validation-fraction=0 --teacher="$work/0")
train short "${short[@]}" --use-gpu=no
on_cpu=$(logged train-loss)
for graphs in true false; do
  train short "${short[@]}" --use-gpu=yes --precision=fp32 --cuda-graphs=$graphs
  compare "fp32 with --cuda-graphs=$graphs and the CPU" "$(logged train-loss)" "$on_cpu" 0.001
done

# Two rounds of outputs, a last chunk of 16 inputs, and a last tile of three boards.
quietly nnet-init --kind=policy --blocks=3 --channels=200 "$work/odd"
odd=(--optimizer=momentum --steps=6 --batch-size=603 --validation-fraction=0 --use-gpu=yes)
quietly nnet-train "${odd[@]}" "$work/odd" "$work/chunks" "$work/short"
unfused=$(logged train-loss)
for graphs in true false; do
  quietly nnet-train "${odd[@]}" --fused-convolutions --cuda-graphs=$graphs "$work/odd" "$work/chunks" "$work/short"
  compare "fused with --cuda-graphs=$graphs and unfused" "$(logged train-loss)" "$unfused" 0.002
done

# long_runs NAME OPTION...
long_runs() {
  local precision exact ours
  for precision in fp32 mixed; do
    train "$1-$precision" --steps="${STEPS:-2000}" --use-gpu=yes --precision=$precision "${@:2}"
  done
  exact=$(held_out policy-loss "$1-fp32" --precision=fp32)
  ours=$(held_out policy-loss "$1-fp32")
  compare "$1, scored in mixed precision and fp32" "$ours" "$exact" 0.002
  ours=$(held_out policy-loss "$1-mixed" --precision=fp32)
  compare "$1, trained in mixed precision and fp32" "$ours" "$exact" 0.02
  train "$1-fused" --steps="${STEPS:-2000}" --use-gpu=yes --fused-convolutions "${@:2}"
  ours=$(held_out policy-loss "$1-fp32" --fused-convolutions)
  compare "$1, scored with fused convolutions and in fp32" "$ours" "$exact" 0.002
  ours=$(held_out policy-loss "$1-fused" --precision=fp32)
  compare "$1, trained with fused convolutions and in fp32" "$ours" "$exact" 0.02
}
long_runs alone
long_runs distilled --teacher="$work/alone-fp32"

"$root/tests/bench/policy.sh" | grep GPU | tee "$work/rows"
if grep -qE 'SHORT|FAILED|not measured' "$work/rows"; then
  echo "FAILED  the required speed"
  status=1
fi
exit "$status"
