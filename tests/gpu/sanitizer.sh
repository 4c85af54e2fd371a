#!/usr/bin/env bash
# The device tests under compute-sanitizer: no kernel may touch memory that is not its own, and none
# of ours may race in shared memory.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/../bench/common.sh"

PATH=$PATH:/usr/local/cuda/bin
if ! command -v compute-sanitizer >/dev/null; then
  echo "skipped the sanitizer: no compute-sanitizer, which is part of the CUDA Toolkit"
  exit
fi

# sanitize SUITE TOOL OPTION...
# Every call's status is checked anyway, and the ranks that a test starts have a time limit.
sanitize() {
  if HONE_REQUIRE_GPU=1 HONE_TEST_DATA=$test_data compute-sanitizer --tool "$2" "${@:3}" \
    --error-exitcode 1 --report-api-errors no --target-processes application-only \
    "$build/tests/$1" --gtest_filter='*/Gpu*' --gtest_brief >"$work/log" 2>&1; then
    echo "ok      $2 of $1"
  else
    tail -n 40 "$work/log"
    echo "FAILED  $2 of $1"
    status=1
  fi
}

cd "$root"
for suite in $(grep -l ON_EVERY_DEVICE tests/*/*_test.cc | cut -d / -f 2 | uniq); do
  sanitize "$suite" memcheck
  sanitize "$suite" racecheck --kernel-name kns=hone
done
exit "$status"
