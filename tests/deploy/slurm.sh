#!/bin/bash
# slurm.sh FOLDER COMMAND...: run a command beside a one-node SLURM that keeps its files in FOLDER.
# It must be the first process of new network, mount and process namespaces, so that nothing else can reach the
# daemons, and all of them end with it.
set -euo pipefail
[ $$ = 1 ]
folder=$1
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo # SLURM resolves no names on a machine with 127.0.0.1 alone
mkdir -p "$folder"/{state,spool}
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
KillWait=1
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=32 RealMemory=128000
PartitionName=all Nodes=ALL Default=YES State=UP
END
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munge.pid" \
    --log-file="$folder/munge.log" --seed-file="$folder/munge.seed"
slurmctld
slurmd
"$@"
