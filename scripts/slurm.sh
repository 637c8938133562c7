#!/usr/bin/env bash
# A Slurm cluster of one node, on the loopback address, for trying `launcher=slurm` out.
# It needs Debian's slurm-wlm and munge. All its files lie in FOLDER.
#
#   scripts/slurm.sh start FOLDER && export SLURM_CONF=FOLDER/slurm.conf
#   scripts/slurm.sh stop FOLDER
set -euo pipefail
PATH=$PATH:/usr/sbin
[ $# = 2 ] || { sed -n '2,6s/^# \?//p' "$0" >&2; exit 2; }
folder=$(realpath -m "$2")
export SLURM_CONF=$folder/slurm.conf

start() {
    [ ! -e "$folder" ] || { echo "$folder exists. Name a new folder." >&2; exit 1; }
    # Slurm listens where the host's name leads.
    address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}')
    [[ $address == 127.* ]] || { echo "$(hostname) must be a loopback address in /etc/hosts." >&2; exit 1; }
    mkdir -p -m 755 "$folder"
    mungekey --create --keyfile "$folder/munge.key"
    munged --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" \
        --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munge.seed"
    cat >"$SLURM_CONF" <<CONF
ClusterName=phonetorch
SlurmctldHost=localhost($address)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
KillWait=5
$(slurmd -C | head -n 1 | sed "s/^NodeName=[^ ]*/NodeName=localhost NodeAddr=$address/")
PartitionName=local Nodes=localhost Default=YES
CONF
    slurmctld
    slurmd -N localhost
    for _ in $(seq 30); do
        [ "$(sinfo -h -o %t)" != idle ] || return 0
        sleep 1
    done
    echo "The node did not come up: see the logs in $folder." >&2
    stop
    exit 1
}

stop() {
    scancel --user "$(id -un)" || true
    scontrol shutdown || true
    munged --stop --socket "$folder/munge.socket"
}

case $1 in
start | stop) "$1" ;;
*) echo "Give start or stop." >&2 && exit 2 ;;
esac
