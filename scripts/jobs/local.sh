# shellcheck shell=bash disable=SC2154  # The settings are those of run-jobs.
# The back end of run-jobs for this machine. A job runs in a slot, which has a share of the cores.

readonly seconds_to_stop=30
cores=()
gpus=()
running=() # By slot, the job's process, which leads a process group.

find_cores() {
  local range
  for range in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
    mapfile -t -O ${#cores[@]} cores < <(seq "${range%-*}" "${range#*-}")
  done
}

find_gpus() {
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then
    # CUDA ignores the list from a negative number on.
    IFS=', ' read -ra gpus <<<"$(sed -E 's/(^|,) *-.*//' <<<"$CUDA_VISIBLE_DEVICES")"
  else
    mapfile -t gpus < <(nvidia-smi -L 2>/dev/null | sed -n 's/^GPU \([0-9]*\):.*/\1/p')
  fi
}

prepare_local() {
  local name
  for name in "${!requests[@]}"; do
    [[ $name == gpu || $name == num_threads ]] ||
      log "warning: --${name//_/-} has no effect on jobs that run on this machine"
  done
  threads_each=${requests[num_threads]:-1}
  gpus_each=${requests[gpu]:-0}
  find_cores
  ((gpus_each > 0)) || return 0
  find_gpus
  if ((${#gpus[@]} == 0)); then
    log "warning: found no GPU, so the jobs run one at a time"
    gpus_each=0 max_jobs_run=1
    return
  fi
  ((gpus_each <= ${#gpus[@]})) || die "each job needs $gpus_each GPUs, found ${#gpus[@]}"
  # Each allocation of Slurm numbers its own GPUs from 0.
  gpu_locks=${HONE_GPU_LOCKS:-${XDG_CACHE_HOME:-$HOME/.cache}/hone/gpus/$HOSTNAME-${SLURM_JOB_ID:-0}}
  mkdir -p -- "$gpu_locks" || die "cannot make $gpu_locks; name another folder in HONE_GPU_LOCKS"
}

count_slots() {
  local jobs=${#picked[@]}
  if ((gpus_each > 0)); then
    slots=$((${#gpus[@]} / gpus_each))
    slots=$((${max_jobs_run:-slots} < slots ? ${max_jobs_run:-slots} : slots))
  elif [[ -n $max_jobs_run ]]; then
    slots=$max_jobs_run
  else
    slots=$((${#cores[@]} > threads_each ? ${#cores[@]} / threads_each : 1))
    # A few jobs too many are better run now than in a round of their own.
    ((10 * jobs >= 14 * slots)) || slots=$jobs
  fi
  slots=$((slots < jobs ? slots : jobs))
}

# If slots outnumber cores, neighbours overlap, so that the kernel can even out the load.
cores_of_slot() {
  local total=${#cores[@]} first count twice=("${cores[@]}" "${cores[@]}") IFS=,
  first=$(($1 * total / slots))
  count=$(((($1 + 1) * total + (slots > total ? slots - 1 : 0)) / slots - first))
  echo "${twice[*]:first:count > threads_each ? count : threads_each}"
}

# Locks, because Kaldi's training scripts start a launcher for each job. They last until exit.
try_to_claim_gpus() {
  local gpu lock turn claimed=() locks=() IFS=,
  # One job chooses at a time, so that it gets neighbours in the list.
  exec {turn}>>"$gpu_locks/turn"
  flock "$turn" || die "cannot lock files in $gpu_locks; name another folder in HONE_GPU_LOCKS"
  for gpu in "${gpus[@]}"; do
    exec {lock}>>"$gpu_locks/${gpu//\//-}"
    locks+=("$lock")
    if flock --nonblock "$lock"; then claimed+=("$gpu"); fi
    if ((${#claimed[@]} == gpus_each)); then
      # A launcher within the job shares out the job's GPUs, with locks of its own.
      export CUDA_VISIBLE_DEVICES="${claimed[*]}" HONE_GPU_LOCKS=$gpu_locks/within-${gpu//\//-}
      exec {turn}>&-
      return
    fi
  done
  for lock in "${locks[@]}" "$turn"; do exec {lock}>&-; done
  return 1
}

# start_job SLOT NUMBER
start_job() {
  set -m
  (
    until ((gpus_each == 0)) || try_to_claim_gpus; do sleep 0.2; done
    run_job "$2" taskset --cpu-list "$(cores_of_slot "$1")"
  ) &
  running[$1]=$!
  set +m
}

# Frees the slots of the jobs that have ended, or else waits for one to end or for a signal.
collect_jobs() {
  local slot before=${#running[@]}
  for slot in "${!running[@]}"; do
    ((signal == 0)) || return 0
    kill -0 "${running[slot]}" 2>/dev/null && continue
    wait "${running[slot]}" || failures=$((failures + 1))
    unset "running[slot]"
  done
  ((${#running[@]} < before || signal != 0)) || wait -n || true
}

# Trainers get time for a checkpoint, unless a second signal comes.
stop_jobs() {
  local groups=("${running[@]/#/-}") deadline=$((SECONDS + seconds_to_stop))
  kill -TERM -- "${groups[@]}" 2>/dev/null || return 0
  while ((SECONDS < deadline && signal_count < 2)); do
    kill -0 -- "${groups[@]}" 2>/dev/null || return 0
    sleep 0.05 || true
  done
  kill -KILL -- "${groups[@]}" 2>/dev/null || true
}

run_local() {
  local job slot
  count_slots
  for job in "${picked[@]}"; do
    while ((${#running[@]} == slots && signal == 0)); do collect_jobs; done
    ((signal == 0)) || break
    for ((slot = 0; ${running[slot]:-0} != 0; slot++)); do :; done
    start_job $slot "$job"
  done
  while ((${#running[@]} > 0 && signal == 0)); do collect_jobs; done
  ((${#running[@]} == 0)) || stop_jobs
}
