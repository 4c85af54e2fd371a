#!/usr/bin/env bash
# Runs test programs side by side, shows failures and skips, and ends with one line of totals.
# Usage: tests/run.sh PROGRAM...
set -euo pipefail

# Python peers, where scripts/install-deps.sh has put them.
PATH=${XDG_CACHE_HOME:-$HOME/.cache}/hone/python/bin:$PATH

run_program() {
  local start=$SECONDS status=0
  [[ $1 != *.emulated ]] || export HONE_REQUIRE_GPU=1 GTEST_FILTER='*/Gpu*'
  "$1" --gtest_color=no >"$1.log" 2>&1 || status=$?
  echo "$status" >"$1.status"
  echo "$1: status $status, $((SECONDS - start)) s"
}
export -f run_program
printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'run_program "$@"' _

count() { grep -cE "^\[ +$1 +\] .* \([0-9]+ ms\)$" "$2" || true; }

passed=0 failed=0 skipped=0
for program in "$@"; do
  log=$program.log
  passed=$((passed + $(count OK "$log")))
  skipped=$((skipped + $(count SKIPPED "$log")))
  grep -A1 -E ': Skipped$' "$log" | grep -vE '^--$|: Skipped$' | sort | uniq -c |
    sed "s|^ *\([0-9]*\) |$program: \1 skipped: |" || true
  if [[ $(<"$program.status") != 0 ]]; then
    failures=$(count FAILED "$log")
    failed=$((failed + (failures > 0 ? failures : 1)))
    grep -vE '^\[ +OK +\]|^\[-+\]|^$' "$log" | tail -n 200
  fi
done
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
