#!/bin/bash
# slurm.sh RANKLE
#
# Starts Debian's Slurm with one node, on loopback in namespaces of its own, and records jobs under
# it on both MPIs. It needs root, and takes three minutes, since a time limit is at least one.
# The daemons end with the namespace. What the commands said stays in target/real/slurm.
set -euo pipefail
if [ "${2:-}" != --isolated ]; then
    exec unshare --pid --fork --kill-child --mount-proc --net --uts --ipc "$0" "$1" --isolated
fi
rankle=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/../..")
folder=$checkout/target/real/slurm
rm -rf "$folder"
mkdir -p "$folder"/{state,spool}
cd "$folder"
PATH=$(dirname "$rankle"):$PATH:/usr/sbin

ip link set lo up
# Slurm resolves no name on a host whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount -t tmpfs -o mode=755 none /run
mkdir /run/munge
mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
export SLURM_CONF=$folder/slurm.conf
cat >slurm.conf <<SETTINGS
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldLogFile=$folder/controller.log
SlurmdLogFile=$folder/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
KillWait=10
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
SETTINGS
slurmctld
slurmd
timeout 60 srun true

# says TEXT COMMAND...: the command succeeds and prints that text.
says() {
    local said text=$1
    shift
    if ! said=$(timeout 120 "$@" 2>&1 </dev/null) || [[ $said != *"$text"* ]]; then
        printf '%s\nFAILED: %s should print "%s"\n' "$said" "$*" "$text" >&2
        exit 1
    fi
    printf '$ %s\n%s\n' "$*" "$said" >>said.txt
}

# whole RUN: it has both ranks to their end.
whole() {
    says '"complete": true' rankle report "$1" --json
    says '"ranks": 2,' rankle report "$1" --json
}

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo UCX_NET_DEVICES=lo
for pair in openmpi:pmix mpich:pmi2; do
    mpi=${pair%:*}
    echo "== $mpi"
    export SLURM_MPI_TYPE=${pair#*:}
    "mpicc.$mpi" -O2 -g "$checkout/examples/planted.c" -o "planted-$mpi"
    job=("./planted-$mpi" imbalance 20)
    says "" srun -n 2 rankle record -o "inside-$mpi" -- "${job[@]}"
    whole "inside-$mpi"
    says Efficiency rankle record -o "around-$mpi" -- srun -n 2 "${job[@]}"
    whole "around-$mpi"
    says Efficiency rankle record -o "bare-$mpi" -- srun --export=NONE -n 2 "${job[@]}"
    whole "bare-$mpi"
    says Efficiency salloc -n 2 rankle record -o "allocated-$mpi" -- "mpirun.$mpi" "${job[@]}"
    whole "allocated-$mpi"
    says "boosted 20 of 20" env RANKLE_BOOST_VERBOSE=1 srun -n 2 rankle boost -- "${job[@]}"
    says "on 2 ranks" env "RANKLE_MPI=$("mpicc.$mpi" -print-file-name="lib${mpi/openmpi/mpi}.so")" \
        srun -n 2 rankle bench spmv
done

echo "== jobs that reach their time limit"
batch=(sbatch --quiet --wait --ntasks 2 --time 1)
SLURM_MPI_TYPE=pmix "${batch[@]}" --output inside.out \
    --wrap "srun rankle record -o cut-inside -- ./planted-openmpi imbalance 100000" &
SLURM_MPI_TYPE=pmi2 "${batch[@]}" --output around.out \
    --wrap "rankle record -o cut-around -- srun ./planted-mpich imbalance 100000" &
wait
for place in inside around; do
    says "DUE TO TIME LIMIT" cat $place.out
    says '"complete": false' rankle report cut-$place --json
    says load-imbalance rankle report cut-$place
    # Ranks that stop in the same place share a line.
    says "1  " grep -E '^  (rank 1|ranks 0-1)  ' <(rankle report cut-$place)
    says "MPI_Allreduce, at sum (planted.c:" rankle report cut-$place
done
echo "All jobs were recorded."
