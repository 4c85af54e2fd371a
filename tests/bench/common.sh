# shellcheck shell=bash
# Sourced by every benchmark script. It gives them the tools, a scratch folder and the table.

set -euo pipefail
shopt -s inherit_errexit
export LC_NUMERIC=C
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath "${BUILD:-$root/build}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hone
PATH=$build/bin:$build/bench:$cache/python/bin:$PATH:$cache/kaldi/bin:/usr/games
test_data=$(realpath -m "${HONE_TEST_DATA:-$root/../shared/data}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Runs a command with its log hidden unless it fails.
quietly() {
  /usr/bin/time -f %M -o "$work/peak" "$@" 2>"$work/log" || {
    tail -n 5 "$work/log" >&2
    return 1
  }
}

peak_memory() { awk '{ printf "%.0f MiB", $1 / 1024 }' "$work/peak"; }

# The value of a `key value` line on standard input, or of a `key=value` line of the last log.
reported() { awk -v key="$1" '$1 == key { print $2 }'; }
logged() { sed -n "s/.*script:\] $1=//p" "$work/log"; }

calculate() { awk "BEGIN { printf \"%.6g\", $1 }"; }

# The shortest wall time of three runs. What they write to $work/out is removed before each.
best_seconds() {
  local start best=1e9
  for _ in 1 2 3; do
    rm -f "$work/out"
    start=$EPOCHREALTIME
    quietly "$@" >/dev/null
    best=$(calculate "($EPOCHREALTIME - $start < $best ? $EPOCHREALTIME - $start : $best)")
  done
  echo "$best"
}

# compare WHAT VALUE REFERENCE TOLERANCE, which is relative. A failure sets $status.
status=0
# shellcheck disable=SC2034
compare() {
  if awk "BEGIN { exit !(($2 / $3 - 1) ^ 2 <= $4 ^ 2) }"; then
    echo "ok      $1: $2 against $3"
  else
    echo "FAILED  $1: $2 against $3"
    status=1
  fi
}

have_torch() { python3 -c 'import numpy, torch' 2>/dev/null; }
have_gpu() { optimizer_step --use-gpu=yes --parameters=1 >/dev/null 2>&1; }

# A binpack of about 200 MB: $HONE_BENCH_BINPACK, or a small one repeated.
large_binpack() {
  if [[ -n ${HONE_BENCH_BINPACK:-} ]]; then
    echo "$HONE_BENCH_BINPACK"
    return
  fi
  local small=$test_data/chess/small.binpack
  if [[ ! -e $small ]]; then
    small=$work/small.binpack
    quietly binpack-selfplay --engine=stockfish --depth=2 --positions=250000 "$small"
  fi
  for _ in $(seq 200); do cat "$small"; done >"$work/large.binpack"
  echo "$work/large.binpack"
}

print_row() { printf '%-46s %10s %-22s %7s %8s %5s %-9s %s\n' "$@"; }
print_heading() { print_row Workload Hone Peer Ratio Required Goal Memory ""; }

# row WORKLOAD RATE PEER PEER-RATE REQUIRED-RATIO GOAL-RATIO [MEMORY]
# An empty rate was not measured, and a ratio of - is no target.
row() {
  local ours=- peer="$3 -" ratio=- verdict="not measured"
  [[ -z $2 ]] || ours=$(numfmt --to=si --format=%.2f "$(printf %.0f "$2")")
  [[ -z $4 ]] || peer="$3 $(numfmt --to=si --format=%.2f "$(printf %.0f "$4")")"
  [[ -z $2 || $5 != - ]] || verdict="no target"
  if [[ -n $2 && -n $4 ]]; then
    ratio=$(printf %.2f "$(calculate "$2 / $4")")
    [[ $5 == - ]] || verdict=$(awk "BEGIN { print ($ratio >= $6 && $6 > $5 ? \"goal met\" : $ratio >= $5 ? \"met\" : \"SHORT\") }")
  fi
  print_row "$1" "$ours" "$peer" "$ratio" "$5" "$6" "${7:--}" "$verdict"
}
