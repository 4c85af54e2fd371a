#!/usr/bin/env bash
# Times the tools beside their peers, in one table. Usage: tests/bench/run.sh [TOPIC...]
# A topic is the name of a script in this folder; by default all are run.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

topics=("$@")
if ((${#topics[@]} == 0)); then
  for script in "$root"/tests/bench/*.sh; do
    [[ $script == */common.sh || $script == */run.sh ]] || topics+=("$(basename "$script" .sh)")
  done
fi

echo "$(sed -n 's/^model name.*: //p;T;q' /proc/cpuinfo), $(nproc) cores"
if have_gpu; then nvidia-smi --query-gpu=name --format=csv,noheader || true; else echo "No GPU"; fi
have_torch || echo "No PyTorch; scripts/install-deps.sh baselines installs it"
print_heading
for topic in "${topics[@]}"; do "$root/tests/bench/$topic.sh"; done
