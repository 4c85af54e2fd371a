# shellcheck shell=bash disable=SC2154  # The settings are those of run-jobs.
# The back end of run-jobs for Slurm: one array job, whose members tell their fate in their logs.

submit=()
declare -A rules=() # The words for sbatch, by NAME=VALUE or NAME=*.

default_config() {
  cat <<'END'
command sbatch --nodes=1 --ntasks=1
option gpu=0
option gpu=* --gres=gpu:$0
option mem=0
option mem=* --mem=$0
option num_threads=* --cpus-per-task=$0
option time=* --time=$0
END
}

# add_to_submit TEXT, in which quotes keep words together.
add_to_submit() {
  local words
  words=$(xargs -r printf '%s\n' <<<"$1") || die "$config: cannot split '$1' into words"
  [[ -z $words ]] || mapfile -t -O ${#submit[@]} submit <<<"$words"
}

read_config() {
  local line number=0 setting='[[:space:]]+([^=[:space:]]+)=([^[:space:]]+)' command=
  while read -r line || [[ -n $line ]]; do
    number=$((number + 1))
    if [[ $line =~ ^command[[:space:]]+(.+)$ ]]; then
      command=${BASH_REMATCH[1]}
    elif [[ $line =~ ^option$setting(.*)$ ]]; then
      rules[${BASH_REMATCH[1]//-/_}=${BASH_REMATCH[2]}]=${BASH_REMATCH[3]}
    elif [[ $line =~ ^default$setting$ ]]; then
      : "${requests[${BASH_REMATCH[1]//-/_}]:=${BASH_REMATCH[2]}}"
    elif [[ -n $line ]]; then
      die "$config:$number: expected command, option NAME=VALUE or default NAME=VALUE, found '$line'"
    fi
  done
  [[ -n $command ]] || die "$config: expected a line such as 'command sbatch'"
  add_to_submit "$command"
}

prepare_slurm() {
  local name value rule
  [[ -n $config || ! -e conf/slurm.conf ]] || config=conf/slurm.conf
  if [[ -n $config ]]; then
    [[ -r $config && ! -d $config ]] || die "cannot read the config file $config"
    [[ ! -f $config ]] || require_text "$config"
    read_config < <(config_lines "$config")
  else
    config="the built-in configuration"
    read_config < <(default_config)
  fi
  for name in "${!requests[@]}"; do
    value=${requests[$name]}
    rule=${rules[$name=$value]-${rules[$name=*]-none}}
    [[ $rule != none ]] || die "$config has no line for --${name//_/-} $value (see --help)"
    add_to_submit "${rule//\$0/"$value"}"
  done
  for name in "${submit[0]}" squeue scancel; do
    command -v "$name" >/dev/null || die "--backend slurm needs $name, which is not in PATH"
  done
}

# It holds all that it needs, so the nodes need not see this file.
batch_script() {
  echo '#!/usr/bin/env bash'
  echo "cd ${PWD@Q} || exit"
  echo '[[ ! -f path.sh ]] || . ./path.sh'
  declare -p job_name log_pattern command_pattern requests
  declare -f numbered note_signals run_job
  echo "run_job \$SLURM_ARRAY_TASK_ID"
}

# Slurm's own messages, such as why it ended a job, belong in the job's log.
output_pattern() {
  local folder=$PWD/ pattern
  [[ $log_pattern != /* ]] || folder=
  pattern=${folder//%/%%}$(numbered "${log_pattern//%/%%}" %a)
  # A backslash would turn Slurm's patterns off.
  [[ $pattern != *\\* ]] || pattern=/dev/null
  echo "$pattern"
}

# Prints the id. A signal must not come between the submission and its answer.
submit_array() {
  local members="${picked[0]}-${picked[-1]}" name=${log_pattern##*/} IFS=,
  trap '' HUP INT TERM USR1
  ((picked[-1] - picked[0] + 1 == ${#picked[@]})) || members="${picked[*]}"
  batch_script | "${submit[@]}" --job-name="${name%.log}" "${sbatch_arguments[@]}" --parsable \
    --array="$members${max_jobs_run:+%$max_jobs_run}" --output="$(output_pattern)" --open-mode=append |
    sed -n 's/^\([0-9][0-9]*\)\(;.*\)\{0,1\}$/\1/p'
}

# A controller that does not answer may still have the jobs.
is_queued() {
  local answer
  unset "${!SQUEUE_@}"
  if answer=$(squeue --noheader --jobs="$1" --format='member %i' 2>&1); then
    [[ $answer == *member* ]]
  elif [[ $answer == *"Invalid job id"* ]]; then
    return 1
  else
    [[ $signal != 0 || $answer == "${last_trouble-}" ]] || log "warning: still waiting: $answer"
    last_trouble=$answer
  fi
}

# wait_for_array ID SIGNALS, or until that many signals have come.
wait_for_array() {
  local tenths=1 tick
  while ((signal_count < $2)) && is_queued "$1"; do
    for ((tick = 0; tick < tenths && signal_count < $2; tick++)); do sleep 0.1 || true; done
    tenths=$((tenths < 50 ? tenths + 1 : 50))
  done
}

run_slurm() {
  local id job outcome
  id=$(submit_array) || die "${submit[0]} refused the jobs"
  [[ -n $id ]] || die "expected a job's id from ${submit[0]}"
  wait_for_array "$id" 1
  if ((signal != 0)); then
    scancel "$id" || die "could not cancel Slurm's job $id"
    wait_for_array "$id" 2
    return
  fi
  for job in "${picked[@]}"; do
    outcome=$(outcome_of "$job")
    [[ $outcome == passed ]] || failures=$((failures + 1))
    [[ $outcome != incomplete ]] ||
      echo "# Slurm's job ${id}_$job left the queue unfinished" >>"$(numbered "$log_pattern" "$job")"
  done
}
