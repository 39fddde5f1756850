# shellcheck shell=bash
#
# A real Slurm on all nodes of the cluster lab, with two CPUs each.

is_idle() { [ "$(sinfo -h -o '%t %D' 2>/dev/null)" = "idle $(wc -l <"$LAB/hostfile")" ]; }

start_slurm() {
	local node state=$LAB/slurm
	mkdir -p "$state" /run/munge
	export SLURM_CONF=$state/slurm.conf
	echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"
	cat >"$SLURM_CONF" <<-END
		ClusterName=lab
		SlurmctldHost=head
		SlurmUser=root
		StateSaveLocation=$state
		SlurmctldPidFile=$state/slurmctld.pid
		SlurmctldLogFile=$state/slurmctld.log
		DebugFlags=Steps
		SlurmctldDebug=verbose
		SlurmdPidFile=$state/%n.pid
		SlurmdSpoolDir=$state/%n
		SlurmdParameters=config_overrides
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/affinity
		SelectType=select/cons_tres
		SelectTypeParameters=CR_Core
		NodeName=node[1-$(wc -l <"$LAB/hostfile")] CPUs=2
		PartitionName=all Nodes=ALL Default=YES State=UP
	END
	(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
	munged --force --key-file "$state/munge.key" --log-file "$state/munged.log" --seed-file "$state/seed" 2>/dev/null
	slurmctld -i
	for node in $(<"$LAB/hostfile"); do lab-rsh "$node" "SLURM_CONF=$SLURM_CONF slurmd"; done
	ok "Slurm starts" eventually is_idle
}

# allocate OPTION...: the rest of the test runs in a job, with the variables that salloc gives it.
allocate() {
	salloc --quiet "$@" bash -c 'export -p | grep " SLURM_" >job.new; mv job.new job; exec sleep 1000' &
	eventually test -e job
	# shellcheck disable=SC1090
	. <(sed 's/^declare -x/export/' job)
}

# The controller logs each step that it creates.
steps_so_far() { grep -c 'job_step_create: .*StepId=' "$LAB/slurm/slurmctld.log"; }
has_no_step() { [ -z "$(squeue -hs)" ]; }

# run_counted COMMAND...: like run, and it leaves the number of steps that it took as $steps.
run_counted() {
	steps=$(steps_so_far)
	run "$@"
	steps=$(($(steps_so_far) - steps))
}
