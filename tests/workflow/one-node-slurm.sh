#!/usr/bin/env bash
# Runs a command with a temporary single-node Slurm cluster, in separate namespaces without network access.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
[ -n "${IN_NAMESPACES:-}" ] || exec env IN_NAMESPACES=1 unshare --net --mount --uts --pid --fork --mount-proc "$0" "$@"

hostname localhost
ip link set lo up
# Slurm resolves addresses with AI_ADDRCONFIG, which requires an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
mkdir -p /run/munge
for directory in /etc/slurm /run/munge /var/spool; do mount -t tmpfs -o mode=755 none "$directory"; done
head -c 128 /dev/urandom >/run/munge/key && chmod 400 /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/var/spool/slurmctld.pid
SlurmdPidFile=/var/spool/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
slurmctld
slurmd
timeout 60 sh -c 'until sinfo --noheader --format=%t | grep -qx idle; do sleep 1; done'
"$@"
