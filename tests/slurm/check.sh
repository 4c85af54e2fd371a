#!/usr/bin/env bash
# Runs the launcher and the trainers under a real Slurm, in namespaces that have only a loopback
# interface. That takes root. `make test-slurm` calls it.
# Usage: tests/slurm/check.sh [CHECK...]

# shellcheck disable=SC2016,SC2317  # Jobs expand their own variables; checks are called by name.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=scripts/recipe.sh
. "$root/scripts/recipe.sh"
# shellcheck source=tests/slurm/cluster.sh
. "$root/tests/slurm/cluster.sh"

((EUID == 0)) || die "a private Slurm needs root"
(($$ == 1)) || exec unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"

PATH=$(realpath "${BUILD:-$root/build}")/bin:$root/scripts:$PATH:/usr/sbin:/usr/games
unset CUDA_VISIBLE_DEVICES "${!SLURM_@}" "${!SBATCH_@}"
scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"
trap 'exit 130' INT TERM
trap 'log "failed; the logs are in $scratch"' EXIT

trainer=(nnet-train --use-gpu=no --num-threads=1 --batch-size=256 --shuffle-size=10000)
inputs=("$scratch/0.safetensors" "$scratch/games.binpack")
long_run=("${trainer[@]}" --steps=15000 --checkpoint-interval=500 "${inputs[@]}")
short_run=("${trainer[@]}" --steps=50 "${inputs[@]}")
endless_run=("${trainer[@]}" --steps=100000000 --checkpoint-interval=200 "${inputs[@]}")

holds() { grep -qsE -- "$2" "$1"; }
expect() { holds "$@" || die "expected '$2' in $PWD/$1"; }
fails() { ! "$@" || die "expected a failure of: $*"; }
has_checkpoint() { compgen -G "$1.checkpoints/*.safetensors" >/dev/null; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }
on_slurm() { run-jobs --backend slurm "$@"; }

# Slurm holds a requeued job back for two minutes; this spares the wait.
restart_when_requeued() {
  is_pending() { [[ $(squeue --noheader --name="$1" --format=%T) == PENDING ]]; }
  wait_until 60 is_pending "$1"
  sleep 2 # A node refuses a job in the second in which it ended it.
  scontrol update JobName="$1" StartTime=now
}

preempt() {
  srun --quiet --partition=urgent --cpus-per-task=4 true
  restart_when_requeued "$1"
}

submit_example() {
  sbatch --quiet --ntasks-per-node="$1" --cpus-per-task=1 --gres=gpu:2 --output=job.log \
    "$root/egs/cluster/train.sbatch" "${@:2}"
}

check_array_with_a_failing_member() {
  mkdir "it's 100%j" && cd "it's 100%j"
  fails on_slurm --gpu 1 --mem 300M --num-threads 2 JOB=1:3 'my log/JOB.log' \
    echo 'gpu=$CUDA_VISIBLE_DEVICES mem=$SLURM_MEM_PER_NODE cores=$SLURM_CPUS_PER_TASK' \
    '&&' sleep 2 '&&' test JOB != 2 2>summary
  expect summary '1 / 3 failed, log is in my log/\*\.log'
  expect 'my log/1.log' '^gpu=0 mem=300 cores=2$'
  expect 'my log/2.log' '^gpu=1 mem=300 cores=2$'
  expect 'my log/2.log' '^# Ended \(code 1\)'
  on_slurm --pick failed --max-jobs-run 1 JOB=1:4 'my log/JOB.log' touch again.JOB
  [[ $(echo again.*) == "again.2 again.4" ]] || die "--pick ran $(echo again.*)"
  fails on_slurm --mem 1T big.log true 2>summary
  expect summary 'sbatch refused'
}

check_cancelled_members_fail() {
  on_slurm --max-jobs-run 1 JOB=1:2 JOB.log sleep 600 2>summary &
  wait_until 60 holds 1.log Started
  scancel --name=JOB
  fails wait $!
  expect summary '2 / 2 failed'
  expect 1.log CANCELLED
  expect 2.log unfinished
}

check_interrupted_launcher_cancels() {
  run-jobs --backend slurm JOB=1:6 JOB.log "${endless_run[@]}" JOB.out 2>summary &
  wait_until 60 has_checkpoint 1.out
  kill $!
  fails wait $!
  queue_is_empty || die "jobs outlived the launcher"
  expect 1.log '^# Ended \(code 143; signal 15\)'
}

check_preempted_member_resumes() {
  "${long_run[@]}" undisturbed 2>undisturbed.log
  on_slurm member.log "${long_run[@]}" out &
  wait_until 60 has_checkpoint out
  preempt member
  wait $!
  expect member.log 'DUE TO PREEMPTION'
  expect member.log '^# Ended \(code 143; signal 15\)'
  expect member.log Resum
  cmp undisturbed out
}

check_members_are_not_ranks() {
  "${short_run[@]}" alone 2>alone.log
  on_slurm --sbatch --ntasks=2 JOB=1:2 array.JOB.log "${short_run[@]}" array.JOB
  srun --mpi=pmix --ntasks=1 run-jobs JOB=1:2 step.JOB.log "${short_run[@]}" step.JOB
  srun --mpi=pmix --ntasks=2 bash -c 'run-jobs task.$SLURM_PROCID.log "$@" task.$SLURM_PROCID' - \
    "${short_run[@]}"
  for model in {array,step}.{1,2} task.{0,1}; do cmp alone "$model"; done
}

check_allocation_without_srun_runs_alone() {
  "${short_run[@]}" alone 2>alone.log
  salloc --quiet --ntasks=2 "${short_run[@]}" allocated 2>allocated.log
  sbatch --quiet --wait --ntasks=2 --wrap="${short_run[*]@Q} batch"
  cmp alone allocated
  cmp alone batch
}

check_tasks_without_mpi_are_refused() {
  fails srun --ntasks=2 --mpi=none "${short_run[@]}" out 2>step.log
  expect step.log 'mpi=pmix'
  [[ ! -e out ]] || die "rival copies wrote a model"
}

# The example is stopped once by pre-emption, and once by the signal that precedes a time limit.
check_preempted_ranks_resume() {
  srun --mpi=pmix --ntasks=2 "${long_run[@]}" undisturbed 2>undisturbed.log
  expect undisturbed.log '2 ranks'
  submit_example 2 "${long_run[@]}" out
  wait_until 60 has_checkpoint out
  preempt hone
  wait_until 60 holds job.log Resum
  scancel --batch --signal=USR1 --name=hone
  restart_when_requeued hone
  wait_until 300 queue_is_empty
  expect job.log 'DUE TO PREEMPTION'
  expect job.log 'Run 3 of'
  [[ $(grep -c 'carries on' job.log) == 2 ]] || die "expected two orderly stops in $PWD/job.log"
  cmp undisturbed out
}

# step_fails KILL-ON-BAD-EXIT SCRIPT ARGUMENT...
step_fails() {
  local status=0
  timeout 60 srun --mpi=pmix --ntasks=2 --kill-on-bad-exit="$1" bash -c "$2" - "${@:3}" || status=$?
  ((status != 0 && status != 124)) || die "expected the step to fail, found status $status"
}

check_killed_rank_ends_the_step() {
  local flag rank
  for flag in 0 1; do
    for rank in 0 1; do
      step_fails $flag 'echo $$ >pid.$SLURM_PROCID; exec "$@"' "${endless_run[@]}" $flag$rank \
        2>$flag$rank.log &
      wait_until 60 has_checkpoint $flag$rank
      kill -KILL "$(<pid.$rank)"
      wait $!
      model-info "$(compgen -G "$flag$rank.checkpoints/*.safetensors" | tail -n 1)" &>info.log
    done
  done
}

check_rank_that_never_joins_ends_the_job() {
  submit_example 2 bash -c '((SLURM_PROCID == 0)) && exec "$@"' - "${short_run[@]}" out
  wait_until 90 queue_is_empty
  [[ $(squeue --noheader --states=all --name=hone --format=%T) == *FAILED* ]] || die "it did not fail"
}

check_bad_data_ends_the_step() {
  local flag
  cp "${inputs[1]}" 0.binpack
  tr '\0-\377' '\1-\377\0' <0.binpack >1.binpack
  for flag in 0 1; do
    step_fails $flag 'exec "$@" $SLURM_PROCID.binpack out' "${trainer[@]}" "${inputs[0]}" 2>$flag.log
    expect $flag.log 'ERROR.*1\.binpack'
  done
}

start_slurm
logged setup.log nnet-init --style=bullet --width=16 "${inputs[0]}"
logged setup.log binpack-selfplay --engine=stockfish --depth=1 --positions=10000 "${inputs[1]}"

checks=("$@")
((${#checks[@]})) || mapfile -t checks < <(compgen -A function check_ | sed 's/^check_//')
for check in "${checks[@]}"; do
  mkdir "$scratch/$check"
  cd "$scratch/$check"
  start=$SECONDS
  "check_$check"
  wait_until 60 queue_is_empty
  echo "ok $check ($((SECONDS - start)) s)"
done
trap - EXIT
rm -rf "$scratch"
