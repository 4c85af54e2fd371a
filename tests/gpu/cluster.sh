#!/usr/bin/env bash
# Two ranks on GPUs, through the real tools and NCCL. For each kind of model they must give, in fp32,
# the model of one process with the doubled batch: with graphs and without, and with a sharded
# optimizer. The looser ways to share work must come near it, and a killed rank must end the job.
# One GPU is enough. USE_GPU=no runs the same steps on the CPU, to check the script.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

if [[ ! -d $test_data/speech ]] || ! command -v mpirun >/dev/null; then
  echo "FAILED  this needs mpirun, and the reference data in $test_data"
  exit 1
fi
cd "$work"
ln -s "$test_data" data
device=(--use-gpu="${USE_GPU:-yes}" --precision=fp32)

export NCCL_SOCKET_IFNAME=lo
two_ranks=(timeout --kill-after=5 300 mpirun --allow-run-as-root --oversubscribe --bind-to none
  --mca pml ob1 --mca btl "self,vader" --mca oob_tcp_if_include lo -n 2)

# The weights of a safetensors file or of a Kaldi model in text, one a line.
numbers() {
  if [[ $(head -c 2 "$1" | tr -d '\0') == \<[NT] ]]; then
    weights "$1"
  else
    od -An -v -w4 -tf4 -j $((8 + $(od -An -N8 -tu8 "$1"))) "$1"
  fi
}

# expect WHAT COMMAND...
expect() {
  local verdict=ok
  "${@:2}" || verdict=FAILED status=1
  printf '%-7s %s\n' "$verdict" "$1"
}

# gap MODEL: its distance from `one`, as a share of the way from `start` to `one`.
gap() {
  paste <(numbers "$1") one.numbers start.numbers | awk '
    $1 "" != $2 "" { gap += ($1 - $2) ^ 2; broken += $1 ~ /nan|inf/ }
    $3 "" != $2 "" { way += ($3 - $2) ^ 2 }
    END { print (way > 0 && !broken ? sqrt(gap / way) : 1e9) }'
}

# ranks_give TOLERANCE OPTION...
ranks_give() {
  local found
  rm -rf two*
  quietly "${two_ranks[@]}" "${train[@]}" "${@:2}" "${inputs[@]}" two
  found=$(gap two)
  expect "$kind, ${*:2}: $found from one process, expected at most $1" awk "BEGIN { exit !($found <= $1) }"
}

# prepare KIND BATCH INPUTS COMMAND...: trains `one`, and sets the command that ranks will run.
prepare() {
  kind=$1 train=("${@:4}" "${device[@]}" --batch-size="$2")
  read -ra inputs <<<"$3"
  rm -rf one*
  quietly "${train[@]}" --batch-size=$((2 * $2)) "${inputs[@]}" one
  numbers start >start.numbers
  numbers one >one.numbers
}

# Rounding stays far below this, and a bucket of gradients that was not summed far above.
rounding=1e-3
ranks_equal_one_process() {
  ranks_give $rounding --shard-optimizer=false --cuda-graphs=true
  ranks_give $rounding --shard-optimizer=false --cuda-graphs=false
  ranks_give $rounding --shard-optimizer
  ranks_give 0.02 --shard-optimizer=false --gradient-bits=16
}

# An adaptive rule would magnify the rounding of tiny gradients.
descent=(--optimizer=momentum --schedule=constant --steps=6)

quietly nnet-init --width=64 start
prepare NNUE 512 "start data/chess/small.binpack" \
  nnet-train "${descent[@]}" --optimizer=sgd --learning-rate=0.5 --validation-fraction=0 --shuffle-size=10000

# NCCL lets ranks share a GPU if it takes them for different machines.
if ! "${two_ranks[@]}" "${train[@]}" "${inputs[@]}" two 2>log; then
  expect "two ranks on one GPU are refused" grep -q 'each rank needs a GPU of its own' log
  # shellcheck disable=SC2016
  two_ranks+=(bash -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' _)
fi

ranks_equal_one_process
ranks_give 0.02 --shard-optimizer --gradient-bits=16
ranks_give 0.02 --sync-interval=2
# Each rank's gradient is a step, so twice the steps at half the rate go as far. The faster rank
# decides which examples those are, so only the direction is the same.
ranks_give 0.5 --async --steps=12 --learning-rate=0.25

# Rank 1 leaves its process id in a file, and is killed after the first checkpoint.
long=("${train[@]}" --steps=1000000 --checkpoint-interval=20)
# shellcheck disable=SC2016
"${two_ranks[@]}" bash -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec "$@"' _ \
  "${long[@]}" "${inputs[@]}" killed 2>log &
while ! compgen -G 'killed.checkpoints/*.safetensors' >/dev/null && kill -0 $!; do sleep 0.05; done
kill -KILL "$(<pid.1)"
killed_at=$SECONDS ended=0
wait $! || ended=$?
expect "a killed rank ends the job, with status $ended" test $ended != 0 -a $((SECONDS - killed_at)) -lt 30
checkpoints=(killed.checkpoints/checkpoint-*.safetensors)
step=$((10#$(tr -cd 0-9 <<<"${checkpoints[-1]}")))
quietly "${two_ranks[@]}" "${long[@]}" --stop-at-step=$((step + 5)) "${inputs[@]}" killed
expect "the same command resumes it" grep -q "Resuming at step $step" log

rm -rf start*
graph=(kge-train-kvsall "${descent[@]}" --keep-best=false --early-stopping=0)
quietly "${graph[@]}" "${device[@]}" --steps=1 --learning-rate=1e-9 data/kg/umls start
prepare graph 64 data/kg/umls "${graph[@]}" --learning-rate=0.1
ranks_equal_one_process

# Batch norm is frozen, since each rank would normalise by its own share.
sed 's/<TestMode> F/<TestMode> T/' data/speech/models/tiny.mdl.txt >start
prepare speech 3 "start ark:data/speech/degs/tdnn-valid-unmerged.degs.gz" \
  nnet-train-discriminative --natural-gradient=false --binary=false --raw=false
ranks_give $rounding --cuda-graphs=true
ranks_give $rounding --cuda-graphs=false

# Each rank's share is a whole pass, so that batch norm finds in it what it finds in both.
cat >games.pgn <<'END'
[Result "1-0"]

1. e4 {White takes the centre.} e5 {Black does the same.} 2. Qh5 {An early attack} Nc6
{This defends the pawn.} 3. Bc4 {A threat} Nf6 {Black misses it.} 4. Qxf7# {The end} 1-0
END
rm start
quietly games-convert games.pgn chunks >/dev/null
quietly nnet-init --kind=policy --blocks=2 --channels=96 start
pass=$(quietly nnet-evaluate --use-gpu=no start chunks | reported examples)
prepare policy "$pass" "start chunks" nnet-train "${descent[@]}" --learning-rate=0.001 --validation-fraction=0
ranks_equal_one_process

mv start tower
quietly commentary-prepare --validation-fraction=0 --vocabulary-type=bpe games.pgn comments >/dev/null
quietly nnet-init --kind=commentary --tower=tower --layers=2 --width=128 --heads=2 --feed-forward=512 \
  --max-length=20 --vocabulary=comments start
prepare commentary 3 "start comments" nnet-train "${descent[@]}" --learning-rate=0.01 --dropout=0.2
ranks_equal_one_process
exit "$status"
