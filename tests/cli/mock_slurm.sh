#!/usr/bin/env bash
# Stands in for sbatch, squeue and scancel, by the name of the link to it, and keeps its state beside
# that link. The file `requeue` there makes a failed job run again, and `silent` one squeue fail.
state=$(dirname "$0")

run_members() {
  local member
  for member in $(tr , '\n' <<<"$1" | while IFS=- read -r a b; do seq "$a" "${b:-$a}"; done); do
    export SLURM_ARRAY_TASK_ID=$member
    [[ -e $state/cancelled ]] || run_member || [[ ! -e $state/requeue ]] || run_member
  done
  rm "$state/queued"
}

run_member() {
  # shellcheck disable=SC2016  # The inner shell expands them.
  env --chdir=/ --default-signal \
    setsid --wait bash -c 'echo $$ >"$0/group"; exec bash "$0/script"' "$state"
}

case ${0##*/} in
  sbatch)
    printf '%s\n' "$@" >"$state/arguments"
    cat >"$state/script"
    touch "$state/queued"
    run_members "$(sed -n 's/^--array=\([^%]*\).*/\1/p' "$state/arguments")" &>/dev/null &
    echo "42;cluster"
    ;;
  squeue)
    if rm "$state/silent" 2>/dev/null; then
      echo "slurm_load_jobs error: Unable to contact slurm controller" >&2
      exit 1
    elif [[ ! -e $state/queued ]]; then
      echo "slurm_load_jobs error: Invalid job id specified" >&2
      exit 1
    fi
    echo "member 42_1"
    ;;
  scancel)
    [[ $1 == 42 ]] && touch "$state/cancelled" && kill -TERM -- "-$(<"$state/group")"
    ;;
esac
