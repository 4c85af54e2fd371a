#!/usr/bin/env bash
# Times the tools beside their peers, and prints Markdown. Usage: tests/bench/run.sh [TOPIC...]
# A topic is the name of a script in this folder; by default all are run. With HONE_BENCH_THREADS=1
# every row has one thread and goes by CPU time, which suits a busy machine.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

topics=("$@")
(($#)) || topics=(binpack convert nnue nnue-files optimizer kge kge-files speech egs games policy commentary start cluster)
export BUILD=$build HONE_TEST_DATA=$test_data HONE_BENCH_CEILINGS=$ceilings

echo "$(sed -n 's/^model name.*: //p;T;q' /proc/cpuinfo), $(nproc) cores${OPENBLAS_CORETYPE:+, OpenBLAS held to $OPENBLAS_CORETYPE}."
if have_gpu; then nvidia-smi --query-gpu=name --format=csv,noheader || true; else echo "No GPU."; fi
if have_torch; then
  # On AMD's processors its BLAS, MKL, reaches under half of the ceiling.
  python3 -c '
import time, timeit, torch
torch.set_num_threads(1)
factor = torch.rand(1536, 1536)
seconds = min(timeit.repeat(lambda: factor @ factor, timer=time.process_time, number=1))
rate = 2 * len(factor) ** 3 / seconds / 1e9
print(f"PyTorch {torch.__version__}, whose matrix product does {rate:.0f}G flop a second on one thread.")' || true
else
  echo "No PyTorch; scripts/install-deps.sh baselines installs it."
fi
cat <<'END'

| Ceilings, a second | flop: multiply-adds in registers, or a large product in cuBLAS | memory: bytes that a copy reads and writes | inflate: bytes out of libdeflate | read: bytes of a cached file | start: processes |
| --- | --- | --- | --- | --- | --- |
END
for threads in $(printf '%s\n' 1 "$cores" GPU | uniq); do
  on "$threads"
  can_run || continue
  printf '| %s |' "$where"
  while read -r _ figure; do printf ' %s |' "$(brief "$figure")"; done <"$ceilings/$threads"
  echo
done

cat <<'END'

A row counts the unit in brackets, or that of the row above. One thread goes by CPU time, and the rest
by the wall clock. Arrows lead from a tenth of the input to all of it; growth beyond 12 times is bold.
A share is the time that the ceilings allow for the work in brackets, which is that of one unit, over
the time taken. It can pass 100% where data stays in the processor's caches, or where threads share
what `inflate`, `read` and `start` measure on one.

END
print_heading
for topic in "${topics[@]}"; do
  started=$SECONDS
  print_row "**$topic**" "" "" "" "" "" "" ""
  "$root/tests/bench/$topic.sh" || print_row "The rest of $topic" FAILED "" "" "" "" "" ""
  echo "$topic took $((SECONDS - started)) s" >&2
done | tee table
! grep -q FAILED table
