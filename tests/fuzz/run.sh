#!/usr/bin/env bash
# Fuzzes each target in turn. Corpora, logs and the inputs that show faults stay beside the program.
# Usage: tests/fuzz/run.sh FUZZER SECONDS [TARGET...]
set -euo pipefail

fuzzer=$1 seconds=$2
shift 2
targets=("$@")
((${#targets[@]})) || mapfile -t targets < <("$fuzzer")
export UBSAN_OPTIONS=print_stacktrace=1

status=0
for target in "${targets[@]}"; do
  work=$(dirname "$fuzzer")/work/$target
  mkdir -p "$work/corpus"
  # As kLargestAllocation in target.h. But a zstd frame may ask for a window of 128 MiB.
  [[ $target == game-files ]] && megabytes=256 || megabytes=64
  flags=(-timeout=10 "-malloc_limit_mb=$megabytes")
  if "$fuzzer" "--$target" "$work/corpus" "${flags[@]}" -max_total_time="$seconds" -close_fd_mask=2 \
    -print_final_stats=1 -artifact_prefix="$work/" >"$work/log" 2>&1; then
    echo "$target: $(awk '/number_of_executed_units/ { print $2 }' "$work/log") inputs, no fault"
  else
    status=1
    grep SUMMARY "$work/log" || tail "$work/log"
    input=$(sed -n 's/.*Test unit written to //p' "$work/log")
    echo "$target: a fault; to see it: $fuzzer --$target $input ${flags[*]}"
  fi
done
exit $status
