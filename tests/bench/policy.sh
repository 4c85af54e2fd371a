#!/usr/bin/env bash
# Policy networks, in positions a second. A weight of the tower costs 2 flop on each square, and three
# times that in training. The CPU's rows count the quarter of it that Winograd's method needs.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

needs games
quietly games-convert data/games/tcec-evals.pgn.gz chunks >/dev/null
declare -A flop
# init NAME BLOCKS CHANNELS
init() {
  quietly nnet-init --kind=policy --blocks="$2" --channels="$3" --value-width="$3" "$1"
  flop[$1]=$((2 * 64 * 9 * $3 * (109 + 2 * $2 * $3) / 4))
}
init teacher 19 256
init student 8 128
init odd 3 50

# train WORKLOAD NET BATCH STEPS [OPTIONS]
train() {
  cost=${cost:-flop=3*${flop[$2]}} steady "$1" "$3" "$4" \
    "nnet-train $d --optimizer=momentum --validation-fraction=0 --batch-size=$3 --steps=@ ${5:-} $2 chunks - >/dev/null"
}

on "$cores"
peer_torch examples policy_torch.py speed "$t" --steps=2 student
want="0.8 1.5" train "Student, 8×128, batch 512 (positions)" student 512 4
neighbour student
train "Student, batch 100" student 100 10
train "Teacher, 19×256, batch 32" teacher 32 4
train "3×50" odd 512 10
cost="flop=3*${flop[odd]}+${flop[student]}" train "3×50, distilled from the student" odd 512 4 --teacher=student

fens 200 >1.fens
repeated 10 1.fens >10.fens
zcat data/games/tcec-evals.pgn.gz | awk '/^\[Event / { games++ } games <= 2' >1.pgn
repeated 10 1.pgn >10.pgn
cost=flop=${flop[student]}
tenfold "policy-predict, student" 2000 "policy-predict $d student <@.fens"
tenfold "nnet-evaluate, student" "$(quietly games-convert 10.pgn few | reported positions)" "nnet-evaluate $d student @.pgn"
once "model-average, student, with batch norm measured again" 2048 \
  "model-average $d --refresh-data=few --refresh-positions=2048 student student out"
n=$(weights teacher)
peer_run cp "$n" "cp --reflink=never teacher out"
for format in onnx lc0; do
  cost=read=8 once "policy-export, teacher, $format (weights)" "$n" "policy-export $t --format=$format teacher out"
done

cost=''
for net in teacher student; do flop[$net]=$((4 * ${flop[$net]})); done
on GPU
peer_torch examples policy_torch.py speed --baseline=tuned --steps=1000 teacher
want="57e3 91e3" train Teacher teacher 512 1000
neighbour unfused
train "Teacher, fused convolutions" teacher 512 1000 --fused-convolutions
peer_torch examples policy_torch.py speed --baseline=tuned --steps=4000 student
want="300e3 400e3" train Student student 512 4000
neighbour unfused
train "Student, fused convolutions" student 512 4000 --fused-convolutions
