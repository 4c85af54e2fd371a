# shellcheck shell=bash
# A Slurm of one node, with its key, sockets and state in the current folder. The node claims more
# cores than it may have, and GPUs that are empty device files. Jobs in `urgent` pre-empt others.

write_slurm_config() {
  cat >slurm.conf <<END
ClusterName=hone
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
TmpFS=$PWD/tmp
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=10
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000 Gres=gpu:2
PartitionName=normal Nodes=ALL PriorityTier=1 Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
  echo "Name=gpu File=$PWD/gpu[0-1] Flags=nvidia_gpu_env" >gres.conf
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || die "waited $1 seconds in vain for: ${*:2}"
    sleep 0.1
  done
}

node_is_idle() { [[ $(sinfo --noheader --partition=normal --format=%T 2>/dev/null) == idle ]]; }

# Call it only in namespaces of its own, whose end is also that of the daemons.
start_slurm() {
  hostname localhost
  ip link set lo up
  # With 127.0.0.1 alone, getaddrinfo tells Slurm that there is no IPv4.
  ip address add 127.0.0.2/8 dev lo
  mount -t tmpfs tmpfs /dev/shm
  mkdir state spool tmp
  mknod gpu0 c 1 3
  mknod gpu1 c 1 5
  write_slurm_config
  export SLURM_CONF=$PWD/slurm.conf TMPDIR=$PWD/tmp

  mungekey --create --keyfile=munge.key
  munged --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munged.pid" \
    --seed-file="$PWD/munge.seed" --log-file="$PWD/munged.log"
  slurmctld
  slurmd
  wait_until 60 node_is_idle
}
