#!/usr/bin/env bash
# Runs a trainer with one rank for each task, through any number of pre-emptions and time limits.
# Options before this file's name replace those below.
#
#   sbatch --nodes=2 egs/cluster/train.sbatch nnet-train 0.safetensors data.binpack final.safetensors
#
# Each run gives the same command, which resumes from the last checkpoint.

#SBATCH --job-name=hone
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

set -u
: "${1:?give a trainer and its arguments}"

echo "Run $((${SLURM_RESTART_COUNT:-0} + 1)) of job $SLURM_JOB_ID, on $SLURM_JOB_NODELIST"
# PMIx ends the step at once when a rank dies, and --wait does if one dies before it has joined.
srun --mpi=pmix --kill-on-bad-exit=0 --wait=30 --cpus-per-task="$SLURM_CPUS_PER_TASK" "$@" &
step=$!

# On pre-emption Slurm sends SIGTERM to all, and requeues the job. This shell must outlast the ranks.
trap : TERM
# SIGUSR1 announces the time limit, after which Slurm would not requeue it. srun passes it on.
out_of_time=false
trap 'out_of_time=true; kill -USR1 $step' USR1

while kill -0 $step 2>/dev/null; do wait $step; done
wait $step
status=$?
if $out_of_time && ((status != 0)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
