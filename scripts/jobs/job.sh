# shellcheck shell=bash disable=SC2034,SC2154  # Variables are shared with run-jobs.
# One job and its log, for both back ends of run-jobs.

# numbered TEXT NUMBER
numbered() { printf %s "${1//"$job_name"/"$2"}"; }

# A signal then only sets $signal and is counted, and the shell still waits for its command.
note_signals() {
  local name
  signal=0
  signal_count=0
  for name in HUP INT TERM USR1; do
    # shellcheck disable=SC2064  # The number is meant to be expanded now.
    trap "signal=$(kill -l $name) signal_count=\$((signal_count + 1))" $name
  done
}

# run_job NUMBER [PREFIX...], where the prefix is a program such as taskset.
run_job() {
  local command status=0 start=$SECONDS
  command=$(numbered "$command_pattern" "$1")
  exec </dev/null >>"$(numbered "$log_pattern" "$1")" 2>&1
  note_signals
  # Even if mpirun or srun started the launcher, its jobs are not ranks.
  unset OMPI_COMM_WORLD_SIZE PMI_SIZE SLURM_STEP_NUM_TASKS
  printf '# %s\n# Started at %s\n#\n' "$command" "$(date)"
  # With a trap, this shell outlives a trainer that answers a signal with a checkpoint.
  ((signal != 0)) || "${@:2}" bash -c "trap exit HUP INT TERM USR1; $command" || status=$?
  ((signal == 0)) || status+="; signal $signal"
  echo "# Accounting: time=$((SECONDS - start)) threads=${requests[num_threads]:-1}"
  echo "# Ended (code $status) at $(date), elapsed time $((SECONDS - start)) seconds"
  [[ $status == 0 ]]
}

# Prints passed, failed or incomplete, for the last attempt in the job's log.
outcome_of() {
  case $(grep -asE '^# (Started at|Ended \(code) ' -- "$(numbered "$log_pattern" "$1")" | tail -n 1) in
    "# Ended (code 0)"*) echo passed ;;
    "# Ended (code "*"; signal "*) echo incomplete ;;
    "# Ended (code "*) echo failed ;;
    *) echo incomplete ;;
  esac
}
