# shellcheck shell=bash
# The life of one guest of slurm-in-vms.sh: it starts its services, and then runs what on-guest asks for.
set -eu
export PATH=$PREFIX/bin:$PATH SLURM_CONF=/run/cluster/slurm.conf

add_users() {
  sed -i -E '/^(tester|spank-presto):/d' /etc/passwd /etc/group
  printf 'tester:x:4242:4242::%s:/bin/bash\nspank-presto:x:4243:4243::/:/usr/sbin/nologin\n' "$WORK" >> /etc/passwd
  printf 'tester:x:4242:\nspank-presto:x:4243:\n' >> /etc/group
}

write_config() {
  mkdir -p /run/cluster/{state,spool} /run/munge
  echo "required $PREFIX/lib/spank-presto/spank_presto.so" > /run/cluster/plugstack.conf
  printf 'CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\nConstrainCores=yes\n' > /run/cluster/cgroup.conf
  cat > "$SLURM_CONF" << END
ClusterName=guests
SlurmctldHost=vm1
SlurmUser=root
StateSaveLocation=/run/cluster/state
SlurmdSpoolDir=/run/cluster/spool
SlurmctldLogFile=/run/cluster/slurmctld.log
SlurmdLogFile=/run/cluster/slurmd.log
PlugStackConfig=/run/cluster/plugstack.conf
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
NodeName=vm[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=1500
PartitionName=all Nodes=ALL Default=YES
END
}

# Without systemd. Slurm wants system.slice, and misses the memory controller unless pids is there too.
prepare_cgroups() {
  mkdir /sys/fs/cgroup/system.slice
  for group in . system.slice; do
    echo +cpuset +cpu +memory +pids > /sys/fs/cgroup/$group/cgroup.subtree_control
  done
}

start_services() {
  ulimit -l unlimited -n 131072
  install -d -o spank-presto -g spank-presto /run/spank-presto
  setpriv --reuid spank-presto --regid spank-presto --clear-groups "$PREFIX/sbin/presto-helperd" &
  (umask 077 && printf 'test-key-%064d' 0 > /run/cluster/munge.key)
  munged --force --key-file /run/cluster/munge.key --log-file /run/cluster/munge.log \
    --seed-file /run/cluster/munge.seed
  [ "$HOSTNAME" != vm1 ] || slurmctld
  slurmd
  # While the libraries are not yet cached, the daemon's probe can miss its deadline.
  until presto-slots status --recheck > /dev/null; do sleep 1; done
  [ "$HOSTNAME" != vm1 ] || until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 1; done
}

# answer CALL
answer() {
  local status=0
  bash "$1.running" < /dev/null > "$1.output" 2>&1 || status=$?
  echo $status > "$1.status"
}

# An emulated fork is dear, so this idles without one.
answer_calls() {
  local call
  shopt -s nullglob
  mkfifo /run/cluster/silence
  exec 9<> /run/cluster/silence
  for ((;;)); do
    for call in "$CLUSTER/calls/$HOSTNAME"/*.call; do
      mv "$call" "${call%.call}.running"
      answer "${call%.call}" 9<&- &
    done
    read -r -t 0.2 -u 9 || true
  done
}

add_users
write_config
prepare_cgroups
start_services
: > "$CLUSTER/$HOSTNAME.ready"
answer_calls
