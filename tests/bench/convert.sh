#!/usr/bin/env bash
# binpack-convert on one core, by CPU time, from the page cache to /dev/null. To compare with
# Stockfish's tools, set $HONE_SF_CONVERT to a command that takes IN and OUT and converts by their
# extensions, such as 'stockfish-tools convert'.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# The least CPU time of three runs.
best_cpu_seconds() {
  local TIMEFORMAT='%U %S'
  for _ in 1 2 3; do { time quietly "$@" >/dev/null; } 2>&1; done |
    awk 'NR == 1 || $1 + $2 < best { best = $1 + $2 } END { print best }'
}

small=$test_data/chess/small.binpack
if [[ ! -e $small ]]; then
  small=$work/small.binpack
  quietly binpack-selfplay --engine=stockfish --depth=2 --positions=250000 "$small"
fi
for _ in 1 2 3 4 5; do cat "$small"; done >"$work/in.binpack"
entries=$(quietly binpack-info "$work/in.binpack" | reported entries)

for pair in binpack:plain binpack:bin plain:binpack bin:binpack plain:bin bin:plain \
  binpack:bulletformat binpack:viriformat viriformat:binpack; do
  from=${pair%:*} to=${pair#*:}
  in=$work/in.$from out=$work/null.$to
  [[ -e $in ]] || quietly binpack-convert "$work/in.binpack" "$in"
  ln -sf /dev/null "$out"
  peer=
  if [[ -n ${HONE_SF_CONVERT:-} && $pair != *format* ]]; then
    seconds=$(best_cpu_seconds bash -c "$HONE_SF_CONVERT \"\$1\" \"\$2\"" _ "$in" "$out")
    peer=$(calculate "$entries / $seconds")
  fi
  seconds=$(best_cpu_seconds binpack-convert --num-threads=1 "$in" "$out")
  row "$from to $to (entries/s)" "$(calculate "$entries / $seconds")" "SF tools" "$peer" 4 10 \
    "$(peak_memory)"
done
