# A real Slurm with two nodes on loopback. Each has one GPU by name, and none in fact.
apt_install slurmctld slurmd slurm-client munge

slurm_dir=$CI_STATE/slurm
export ROCMATRIX_TEST_SLURM_CONF=$slurm_dir/slurm.conf

slurm() { SLURM_CONF=$ROCMATRIX_TEST_SLURM_CONF "$@"; }

start_slurm_daemon() {
    local log=$1
    shift
    SLURM_CONF=$ROCMATRIX_TEST_SLURM_CONF "$@" >"$slurm_dir/$log.log" 2>&1 </dev/null &
    on_exit "kill $!"
}

wait_for_slurm() {
    local attempt
    for attempt in {1..60}; do
        eval "$1" && return
        sleep 0.5
    done
    echo "Slurm did not start: after $attempt tries, this is still false: $1" >&2
    tail "$slurm_dir"/*.log >&2
    return 1
}

if [[ ! -d $slurm_dir ]]; then
    mkdir -p "$slurm_dir"/{state,node1,node2}
    cat >"$ROCMATRIX_TEST_SLURM_CONF" <<CONF
ClusterName=rocmatrix
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket=$slurm_dir/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$slurm_dir/state
SlurmctldPidFile=$slurm_dir/controller.pid
SlurmdSpoolDir=$slurm_dir/%n
SlurmdPidFile=$slurm_dir/%n.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
NodeName=DEFAULT CPUs=2
NodeName=node1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=16818 Gres=gpu:mi210:1 Features=cdna
NodeName=node2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=16819 Gres=gpu:w7900:1 Features=rdna
PartitionName=all Nodes=ALL Default=YES
CONF
    cat >"$slurm_dir/gres.conf" <<CONF
NodeName=node1 Name=gpu Type=mi210 File=/dev/null Flags=amd_gpu_env
NodeName=node2 Name=gpu Type=w7900 File=/dev/zero Flags=amd_gpu_env
CONF
    mungekey --create --keyfile="$slurm_dir/munge.key"
    start_slurm_daemon munged munged --foreground --key-file="$slurm_dir/munge.key" \
        --socket="$slurm_dir/munge.socket" --pid-file="$slurm_dir/munge.pid" \
        --seed-file="$slurm_dir/munge.seed"
    wait_for_slurm '[[ -S $slurm_dir/munge.socket ]]'
    start_slurm_daemon controller slurmctld -D
    start_slurm_daemon node1 slurmd -D -N node1
    start_slurm_daemon node2 slurmd -D -N node2
    on_exit 'slurm scancel --partition=all'
    wait_for_slurm '[[ $(slurm sinfo --noheader --format="%D %T") == "2 idle" ]]'
fi
