# shellcheck shell=bash
# Sourced by the benchmarks and the GPU checks. It gives them the tools, a scratch folder and `row`.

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

# The weights and biases of a Kaldi model in text, one a line.
weights() {
  tr -s ' ' '\n' <"$1" | awk '/Params>$/ { inside = 1 } $1 == "]" { inside = 0 } inside && /^-?[0-9]/'
}

have_torch() { python3 -c 'import importlib.util as u; assert u.find_spec("torch")' 2>/dev/null; }
have_gpu() { compute_ceilings --use-gpu=yes /dev/null >/dev/null 2>&1; }

# repeated COUNT FILE
repeated() { for _ in $(seq "$1"); do cat "$2"; done; }

# nnue-pytorch's binpack of 1 MB, or a stand-in.
small_binpack() {
  local small=$test_data/chess/small.binpack
  if [[ ! -e $small ]]; then
    small=$work/small.binpack
    [[ -e $small ]] || quietly binpack-selfplay --engine=stockfish --depth=2 --positions=400000 "$small"
  fi
  echo "$small"
}

# A binpack of about 200 MB: the absolute path in $HONE_BENCH_BINPACK, or the small one repeated.
large_binpack() {
  [[ -n ${HONE_BENCH_BINPACK:-} ]] || repeated 200 "$(small_binpack)" >"$work/large.binpack"
  echo "${HONE_BENCH_BINPACK:-$work/large.binpack}"
}

# Three digits and a prefix, as 1.23M.
brief() {
  awk -v x="$1" 'BEGIN {
    for (i = 0; x >= 999.5; i++) x /= 1000
    printf "%.3g%s", x, i ? substr("kMGTP", i, 1) : "" }'
}

print_row() { printf '| %s | %s | %s | %s | %s | %s | %s | %s |\n' "$@"; }

print_heading() {
  print_row Workload "Hone, a second" Peer Ratio "Required, goal" "Share of ceiling" Seconds "Peak memory"
  print_row --- --- --- --- --- --- --- ---
}

# verdict VALUE REQUIRED GOAL
verdict() { awk "BEGIN { print ($1 >= $3 && $3 > $2 ? \"goal met\" : $1 >= $2 ? \"met\" : \"SHORT\") }"; }

# row WORKLOAD RATE PEER PEER-RATE REQUIRED GOAL [MEMORY [SECONDS [SHARE]]]
# An empty rate was not measured, and - is no target. Targets are ratios, or from 1000 up rates.
row() {
  local ours="not measured" peer=${3:+$3: not run} ratio='' judged target=''
  [[ -z $2 ]] || ours=$(brief "$2")
  [[ -z $4 ]] || peer="$3: $(brief "$4")"
  [[ -z $2 || -z $4 ]] || ratio=$(calculate "$2 / $4")
  if [[ $5 != - ]]; then
    judged=$(awk -v rate="$2" -v ratio="$ratio" "BEGIN { print ($5 >= 1000 ? rate : ratio) }")
    target="$(brief "$5"), $(brief "$6")${judged:+: $(verdict "$judged" "$5" "$6")}"
    [[ -z $2 || -n $judged ]] || target+=": not measured"
  fi
  print_row "$1" "$ours" "$peer" "${ratio:+$(brief "$ratio")}" "$target" "${9:-}" "${8:-}" "${7:-}"
}
