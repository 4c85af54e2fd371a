# shellcheck shell=bash
# Sourced by each topic. It times commands in the scratch folder and prints their rows.
#
# A command is a line of bash in which @ stands for its size, and whose outputs are named out*.
# These variables, set in front of a call, add to its row:
#   want="REQUIRED GOAL"   as for `row`
#   cost="flop=N read=N"   what one unit of the rate needs of each ceiling, as formulas
#   units=N                what an example of `steady` counts for

# shellcheck source=tests/bench/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cd "$work"
ln -s "$test_data" data
ln -s "$root/egs" egs
# shellcheck disable=SC2034
cores=${HONE_BENCH_THREADS:-$(nproc)}
# run.sh names a folder, so that all topics share one measurement.
ceilings=${HONE_BENCH_CEILINGS:-$work}
peer_name='' peer_rate='' rate=''

# on THREADS, or GPU: where the next rows run. Tools take $t, or $d if they compute.
# shellcheck disable=SC2034
on() {
  place=$1 t=--num-threads=$1 d="--use-gpu=no --num-threads=$1" per=per where="$1 threads"
  [[ $1 != GPU ]] || t='' d=--use-gpu=yes where=GPU
  [[ $1 != 1 ]] || per='per-cpu' where="1 thread"
  export OPENBLAS_NUM_THREADS=${1/GPU/1}
  if [[ ! -e $ceilings/$1 ]]; then measure_ceilings >"$ceilings/$1"; fi
}

can_run() { [[ -s $ceilings/$place ]]; }

measure_ceilings() {
  [[ $place != GPU ]] || have_gpu || return 0
  # shellcheck disable=SC2086
  quietly compute_ceilings $d /usr/share/dict/american-english
  head -c 200M /dev/urandom >noise
  time_best "dd if=noise of=/dev/null bs=128K"
  echo "read $(calculate "200 * 2^20 / $seconds")"
  time_best "for _ in {1..100}; do /bin/true; done"
  echo "start $(calculate "100 / $seconds")"
  rm noise
}

# Sets $seconds and $mib. One thread is timed by CPU time, and anything else by the wall clock.
# A short command gets the best of up to three runs.
time_best() {
  local TIMEFORMAT=%3R spent total=0
  [[ $place != 1 ]] || TIMEFORMAT=%3U+%3S
  seconds=1e9
  for _ in 1 2 3; do
    rm -rf out*
    spent=$({ time quietly timeout 300 bash -eo pipefail -c "$1" >printed 2>&3; } 3>&2 2>&1) || return
    seconds=$(calculate "($spent < $seconds ? $spent : $seconds)")
    total=$(calculate "$total + $spent")
    [[ $total == 0.[0-3]* ]] || break
  done
  mib=$((($(<peak) + 512) / 1024))
}

# time_sizes SMALL LARGE COMMAND also sets $small_seconds and $small_mib.
time_sizes() {
  time_best "${3//@/$1}" || return
  small_seconds=$seconds small_mib=$mib
  time_best "${3//@/$2}"
}

# The least time that $cost allows, over the time taken.
share_of_ceiling() {
  local term floor=0 terms=''
  for term in ${cost:-}; do
    floor+=" + (${term#*=}) / $(reported "${term%%=*}" <"$ceilings/$place")"
    terms+="${terms:+, }$(brief "$(calculate "${term#*=}")") ${term%%=*}"
  done
  [[ -z $terms ]] || echo "$(brief "$(printf %.2g "$(calculate "100 * $rate * ($floor)")")")% ($terms)"
}

# report WORKLOAD RATE-FORMULA [MEMORY [SECONDS]]
report() {
  local required goal
  read -r required goal <<<"${want:-- -}"
  rate=${2:+$(calculate "$2")}
  row "$1, $where" "$rate" "$peer_name" "$peer_rate" "$required" "$goal" "${3:-}" "${4:-}" \
    "${rate:+$(share_of_ceiling)}"
}

# Prints the row of a command that failed, or that needs a GPU.
no_figure() {
  rate=''
  if can_run; then print_row "$1, $where" FAILED "" "" "" "" "" ""; else report "$1" ""; fi
}

# once WORKLOAD COUNT COMMAND
once() {
  if can_run && time_best "$3"; then
    report "$1" "($2) / $seconds" "$mib MiB" "$(printf %.2f "$seconds")"
  else no_figure "$1"; fi
}

# tenfold WORKLOAD COUNT-AT-10 COMMAND runs sizes 1 and 10. The rate is that of the whole large run.
tenfold() {
  if can_run && time_sizes 1 10 "$3"; then
    report "$1" "($2) / $seconds" "$small_mib → $mib MiB$(growth "$mib / $small_mib")" \
      "$(printf '%.2f → %.2f' "$small_seconds" "$seconds")$(growth "$seconds / $small_seconds")"
  else no_figure "$1"; fi
}

growth() { awk "BEGIN { if ($1 > 12) printf \" **×%.0f**\", $1 }"; }

# further_steps WORKLOAD COUNT-A-STEP STEPS COMMAND. The rate is that of the steps after the first.
# A run is thrown away beforehand, or the short one alone would pay for memory that was never touched.
further_steps() {
  if can_run && time_best "${4//@/1}" && time_sizes 1 "$3" "$4" && awk "BEGIN { exit $seconds <= $small_seconds }"; then
    report "$1" "($2) * ($3 - 1) / ($seconds - $small_seconds)" "$mib MiB" "$(printf %.2f "$seconds")"
  else no_figure "$1"; fi
}

# steady WORKLOAD EXAMPLES-A-STEP STEPS COMMAND is a trainer's rate once it is under way. On the wall
# clock its log tells that, without the noise of start-up; the first fifth of the run is left out.
steady() {
  local examples
  if [[ $place == 1 ]]; then
    further_steps "$1" "${units:-1} * $2" "$3" "$4"
  elif can_run && time_best "${4//@/$3 --log-interval=$((($3 + 4) / 5))}" &&
    examples=$(sed -n 's/.*examples per second \([0-9.e+]*\).*/\1/p' log |
      awk 'NR > 1 { time += 1 / $1 } END { if (!time) exit 1; print (NR - 1) / time }'); then
    report "$1" "${units:-1} * $examples" "$mib MiB" "$(printf %.2f "$seconds")"
  else no_figure "$1"; fi
}

# The peer of the next rows: peer NAME RATE, peer_run NAME COUNT COMMAND, or the last row.
peer() { peer_name=$1 peer_rate=$2; }
neighbour() { peer "$1" "$rate"; }
peer_run() {
  peer "$1" ""
  if can_run && command -v "${3%% *}" >/dev/null && time_best "$3"; then
    peer_rate=$(calculate "($2) / $seconds")
  fi
}

# peer_torch UNIT SCRIPT ARGUMENT...
peer_torch() {
  peer PyTorch ""
  can_run && have_torch || return 0
  peer_rate=$(quietly python3 "$root/tests/bench/$2" "${@:3}" | reported "$1-$per-second") || true
}

# needs PATH ends the topic if the reference data lacks that.
needs() {
  [[ ! -e data/$1 ]] || return 0
  row "Needs $1 of the reference data" "" "" "" - -
  exit
}

bytes() { cat "$@" | wc -c; }
weights() { quietly model-info "$1" | reported parameters; }
entries() { quietly binpack-info "$1" | reported entries; }

# fens COUNT [BINPACK]
fens() {
  quietly binpack-convert --to=plain "${2:-$(small_binpack)}" - |
    awk -v count="$1" 'sub(/^fen /, "") && made++ < count'
}

mean_pieces() { fens 100000 | awk '{ sum += gsub(/[a-zA-Z]/, "", $1) } END { print sum / NR }'; }
