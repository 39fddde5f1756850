# shellcheck shell=bash
#
# A real Slurm on node1 and node2 of the cluster lab, with two CPUs each.

is_idle() { [ "$(sinfo -h -o '%t %D' 2>/dev/null)" = "idle 2" ]; }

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
		SlurmdPidFile=$state/%n.pid
		SlurmdSpoolDir=$state/%n
		SlurmdParameters=config_overrides
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/affinity
		SelectType=select/cons_tres
		SelectTypeParameters=CR_Core
		NodeName=node[1-2] CPUs=2
		PartitionName=all Nodes=ALL Default=YES State=UP
	END
	(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
	munged --force --key-file "$state/munge.key" --log-file "$state/munged.log" --seed-file "$state/seed" 2>/dev/null
	slurmctld -i
	for node in node1 node2; do lab-rsh $node "SLURM_CONF=$SLURM_CONF slurmd"; done
	ok "Slurm starts" eventually is_idle
}
