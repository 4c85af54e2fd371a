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
have_torch || echo "No PyTorch; scripts/install-deps.sh baselines installs it."
cat <<'END'

| Ceilings, a second | flop: a large matrix product | memory: bytes that a copy reads and writes | inflate: bytes out of libdeflate | read: bytes of a cached file | start: processes |
| --- | --- | --- | --- | --- | --- |
END
for where in $(printf '%s\n' 1 "$cores" GPU | uniq); do
  on "$where"
  can_run || continue
  printf '| %s |' "${where/#[0-9]*/Threads: $where}"
  while read -r _ figure; do printf ' %s |' "$(brief "$figure")"; done <"$ceilings/$where"
  echo
done

echo
print_heading
for topic in "${topics[@]}"; do
  started=$SECONDS
  print_row "**$topic**" "" "" "" "" "" "" ""
  "$root/tests/bench/$topic.sh" || print_row "The rest of $topic" FAILED "" "" "" "" "" ""
  echo "$topic took $((SECONDS - started)) s" >&2
done | tee table
! grep -q FAILED table
