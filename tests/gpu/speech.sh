#!/usr/bin/env bash
# On a GPU, through the real tools: objectives and trained models must be Kaldi's, a killed run must
# resume exactly, and training in mixed precision must end near fp32. Kaldi is not needed.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

[[ -d $test_data/speech ]] || {
  echo "FAILED  the speech data are missing from $test_data/speech"
  exit 1
}
cd "$work"
ln -s "$test_data"/speech/* .
gpu=--use-gpu=yes

# near WHAT VALUE REFERENCE TOLERANCE
status=0
near() {
  local verdict=ok
  [[ $2 =~ ^-?[0-9] ]] && awk "BEGIN { exit !(($2 - ($3)) ^ 2 <= $4 ^ 2) }" || verdict=FAILED status=1
  printf '%-7s %s: %s, expected %s within %s\n' "$verdict" "$1" "$2" "$3" "$4"
}

# distance TEXT-MODEL MODEL, in the 2-norm. An average has the form of its first model.
distance() {
  quietly model-average --overwrite --weights=0:1 "$1" "$2" other.txt
  paste <(weights "$1") <(weights other.txt) |
    awk '{ sum += ($1 - $2) ^ 2 } END { print (NR ? sqrt(sum) : "none") }'
}

while IFS=$'\t' read -r model degs line objective _ _ mass; do
  read -ra options <<<"$line"
  quietly nnet-evaluate-discriminative $gpu "${options[@]}" "$model" "ark:$degs" >report
  near "objective of $model $line" "$(reported objective <report)" "$objective" 2e-5
  near "its posterior mass" "$(reported posterior-mass <report)" "$mass" 2e-5
done < <(tail -n +2 golden/objf.tsv)

while IFS=$'\t' read -r result model degs line objective _ _ _ change; do
  read -ra options <<<"$line"
  for graphs in true false; do
    quietly nnet-train-discriminative $gpu --cuda-graphs=$graphs --binary=false "${options[@]}" \
      "$model" "ark:$degs" ours.txt
    near "objective of $result, --cuda-graphs=$graphs" \
      "$(sed -n "s/.*Overall average objective function for 'output' is \([^ ]*\) .*/\1/p" log)" "$objective" 2e-5
    near "its distance from Kaldi's" "$(distance ours.txt "$result")" 0 "$(calculate "$change / 1000")"
  done
done < <(tail -n +2 golden/train.tsv)

for model in tdnn tiny; do
  quietly nnet-compute $gpu models/$model.mdl ark:golden/input.ark ark,t:ours.txt
  quietly nnet-compute --use-gpu=no models/$model.mdl ark:golden/input.ark ark,t:other.txt
  near "largest gap between the outputs of $model.mdl and the CPU's" "$(
    paste <(tr -s ' ' '\n' <ours.txt) <(tr -s ' ' '\n' <other.txt) |
      awk '($1 - $2) ^ 2 > most { most = ($1 - $2) ^ 2 } END { print sqrt(most) }'
  )" 0 1e-4
done

newest_checkpoint() { printf '%s\n' checkpoints/*.safetensors | tail -n 1; }

# resumes COMMAND..., which lacks its output
resumes() {
  local before kills=0 resumed=("$1" "$gpu" --checkpoint-dir=checkpoints --checkpoint-interval=5 "${@:2}" resumed)
  rm -rf checkpoints whole* resumed
  quietly "$1" $gpu "${@:2}" whole
  for _ in 1 2 3; do
    before=$(newest_checkpoint)
    "${resumed[@]}" 2>log &
    while [[ $(newest_checkpoint) == "$before" ]] && kill -0 $! 2>/dev/null; do sleep 0.005; done
    kill -KILL $! 2>/dev/null || true
    wait $! 2>/dev/null || kills=$((kills + ($? == 137)))
  done
  quietly "${resumed[@]}"
  near "kills of $1" $kills 3 0
  near "its status in cmp with a run in one piece" "$(cmp -s whole resumed && echo 0 || echo $?)" 0 0
}

smbr=(--one-silence-class --silence-phones="$(<lang/silence.csl)")
steps=--steps=${STEPS:-400}
degs=ark:degs/tdnn-valid-unmerged.degs.gz
quietly nnet-init --config="$root/egs/digits/conf/tdnnf.conf" --dropout=0.1 0.raw
resumes nnet-train-discriminative "${smbr[@]}" "$steps" --minibatch-size=8 --momentum=0.5 models/tiny.mdl $degs
resumes nnet-train "$steps" 0.raw ark:egs/train.egs

declare -A sequence_objective frame_loss
for precision in fp32 mixed; do
  quietly nnet-train-discriminative $gpu --precision=$precision "${smbr[@]}" --epochs=3 --minibatch-size=8 \
    --raw=false models/tdnn.mdl $degs sequence.mdl
  sequence_objective[$precision]=$(quietly nnet-evaluate-discriminative $gpu "${smbr[@]}" sequence.mdl $degs |
    reported objective)
  quietly nnet-train $gpu --precision=$precision --steps=40 0.raw ark:egs/train.egs $precision.raw
  frame_loss[$precision]=$(logged train-loss)
done
near "sMBR objective after mixed precision" "${sequence_objective[mixed]}" "${sequence_objective[fp32]}" 0.01
near "cross-entropy in mixed precision" "${frame_loss[mixed]}" "${frame_loss[fp32]}" \
  "$(calculate "0.02 * ${frame_loss[fp32]}")"
exit $status
