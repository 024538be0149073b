#!/usr/bin/env bash
# Installs and starts one-node Slurm and Grid Engine for the tests, listening on loopback only.
# Run it as root on a disposable Debian 12 machine. A scheduler that already works is left alone;
# one that does not is started afresh.
set -Eeuo pipefail
exec </dev/null
export PATH=$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive

state=/var/lib/lidkit-schedulers
trap 'echo "$0: line $LINENO failed; see $state/start.log" >&2' ERR
slots=8      # more than the cores, so that short jobs seldom wait for a scheduling pass
array_size=8 # small, so that the tests reach it
cell=/var/lib/gridengine/default/common

install_packages() {
  local packages=(slurmctld slurmd slurm-client munge gridengine-{master,exec,client} gcc libc6-dev)
  if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) == installed ]]; then
    return
  fi
  if [[ ! -e /usr/sbin/policy-rc.d ]]; then # or apt would start the daemons on every interface
    install -m 755 <(printf '#!/bin/sh\nexit 101\n') /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
  fi
  printf 'gridengine-common shared/%s\n' 'gridengineconfig boolean true' 'gridenginemaster string localhost' |
    debconf-set-selections
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  for service in slurmctld slurmd gridengine-master gridengine-exec; do # nor at the next boot
    update-rc.d $service disable >>$state/start.log 2>&1
  done
}

# Grid Engine has no setting for the address that it listens on, and Slurm's follows the host's name.
# So the daemons run with a bind() that knows only 127.0.0.1.
build_loopback_library() {
  [[ -f $state/loopback.so ]] || gcc -shared -fPIC -x c -o $state/loopback.so - <<'END'
#include <errno.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t size) {
  if (address->sa_family == AF_INET6) return errno = EAFNOSUPPORT, -1;
  if (address->sa_family != AF_INET) return syscall(SYS_bind, socket, address, size);
  struct sockaddr_in local = *(const struct sockaddr_in *)address;
  local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return syscall(SYS_bind, socket, &local, sizeof local);
}
END
}

start_daemon() {
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LD_PRELOAD=$state/loopback.so setsid "$@" >>$state/start.log 2>&1
}

# Stops the daemon called $1, if the file $2 still holds its process id.
stop_daemon() {
  start-stop-daemon --stop --quiet --oknodo --retry KILL/5 --name "$1" --pidfile "$2" || true
  rm -f "$2"
}

wait_for() {
  for _ in {1..120}; do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.5
  done
  tail -n 20 $state/*.log $state/slurm/*.log /var/spool/gridengine/qmaster/messages >&2 || true
  echo "$0: gave up waiting for: $*" >&2
  exit 1
}

# A controller goes on calling a dead node healthy for minutes, so these ask each daemon.
munge_works() { munge -n | unmunge; }
slurm_works() { munge_works && scontrol show slurmd && [[ $(sinfo -h -o %t) =~ ^(idle|mix|alloc)$ ]]; }
sge_works() { qping -info localhost 6445 execd 1 && qselect -q all.q && ! qselect -qs uE; }

start_slurm() {
  stop_daemon slurmctld $state/slurm/slurmctld.pid
  stop_daemon slurmd $state/slurm/slurmd.pid
  rm -rf $state/slurm
  mkdir -p $state/slurm/{controller,node} /etc/slurm
  if ! munge_works >/dev/null 2>&1; then
    install -d -o munge -g munge /run/munge
    rm -f /run/munge/*
    start_daemon setpriv --reuid munge --regid munge --clear-groups munged
  fi
  echo 'Name=gpu File=/dev/null' >/etc/slurm/gres.conf # a GPU to ask for
  cat >/etc/slurm/slurm.conf <<END
ClusterName=lidkit-test
SlurmctldHost=$(hostname -s)(127.0.0.1)
StateSaveLocation=$state/slurm/controller
SlurmdSpoolDir=$state/slurm/node
SlurmctldPidFile=$state/slurm/slurmctld.pid
SlurmdPidFile=$state/slurm/slurmd.pid
SlurmctldLogFile=$state/slurm/slurmctld.log
SlurmdLogFile=$state/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
MaxArraySize=$((array_size + 1))
DefMemPerCPU=100
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$slots RealMemory=32768 Gres=gpu:1
PartitionName=test Nodes=localhost Default=YES State=UP
END
  start_daemon slurmctld -c
  start_daemon slurmd -c -N localhost
  wait_for slurm_works
}

# Runs a qconf command that opens an editor, with the sed script $1 as that editor.
edit_sge() {
  # qconf sees a change only if the file's time moves.
  # shellcheck disable=SC2016
  install -m 755 <(printf '#!/bin/sh\nsed -i -E "$EDITS" "$1" && touch -d tomorrow "$1"\n') $state/editor
  EDITOR=$state/editor EDITS=$1 qconf "${@:2}" >>$state/start.log 2>&1
}

start_sge() {
  local spool=/var/spool/gridengine
  stop_daemon sge_qmaster $spool/qmaster/qmaster.pid
  stop_daemon sge_execd $spool/execd/localhost/execd.pid
  rm -rf $spool/{spooldb,execd,qmaster}
  install -d -o sgeadmin -g sgeadmin $spool/{spooldb,execd,qmaster,qmaster/job_scripts}
  echo localhost >$cell/act_qmaster
  echo "localhost $(hostname)" >$cell/host_aliases
  setpriv --reuid sgeadmin --regid sgeadmin --clear-groups /usr/share/gridengine/scripts/init_cluster \
    /var/lib/gridengine default $spool/spooldb sgeadmin >>$state/start.log
  start_daemon sge_qmaster
  wait_for qconf -sh
  qconf -as localhost >>$state/start.log 2>&1
  edit_sge "s/^(min_[ug]id) .*/\1 0/; s/^(max_aj_tasks) .*/\1 $array_size/; s/^(login_shells) .*/\1 none/
    s/^(load_report_time) .*/\1 0:0:5/; s|^(mailer) .*|\1 /bin/true|" -mconf
  edit_sge 's/^(schedule_interval) .*/\1 0:0:1/; s/^(flush_.*_sec) .*/\1 1/' -msconf
  edit_sge '1a gpu gpu INT <= YES JOB 0 0' -mc
  edit_sge "s/^(slots) .*/\1 $slots/" -ap smp
  edit_sge "s/^(hostlist) .*/\1 localhost/; s/^(slots) .*/\1 $slots/; s/^(pe_list) .*/\1 smp/
    s/^(load_thresholds) .*/\1 NONE/; s/^(complex_values) .*/\1 gpu=1/" -aq all.q
  start_daemon sge_execd
  wait_for sge_works
}

if [[ ! -d $state && (-e /etc/slurm/slurm.conf || -e $cell/act_qmaster) ]]; then
  echo "$0: this machine has a scheduler of its own, which this script would overwrite." >&2
  exit 1
fi
mkdir -p $state
install_packages
build_loopback_library
slurm_works >/dev/null 2>&1 || start_slurm
sge_works >/dev/null 2>&1 || start_sge
echo "Slurm and Grid Engine are running."
