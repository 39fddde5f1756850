#!/bin/bash
# Inside an allocation of a real Slurm, on a cluster with no ssh.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
. "$ROOT/t/lib/slurm.sh"
need slurmctld slurmd munged nft
plain_build_only
in_lab cluster-lab 4
start_slurm
exec </dev/null
allocate -N 4 -n 8

run_counted mpirun fate
expect "the allocation gives the hosts, and srun starts the daemons" \
	status 0 lines 8 out-has "rank 1 of 8 on node1" out-has "rank 6 of 8 on node4" err ""
is "all in one step" "$steps" 1
ok "which is over when mpirun is" has_no_step
run_counted mpirun -v --fanout 1 true
is "a chain of daemons takes one step too" "$steps $(grep -c 'node. is starting a daemon' <<<"$err")" "1 3"
run_counted mpirun -n 1 spawner 7
expect "a spawn reaches nodes that had no daemon" status 0 out-has "child on node4" err ""
is "in one more step" "$steps" 2

pids=()
for i in 1 2 3; do
	timeout 60 mpirun -n 2 -bynode sh -c \
		'echo >>arrived; until [ $(wc -l <arrived) = 6 ]; do sleep 0.05; done; exec fate' >"beside.$i" 2>&1 &
	pids+=($!)
done
wait "${pids[@]}"
is "three mpiruns share the allocation at once" "$(sort beside.* | uniq -c | xargs)" \
	"3 rank 0 of 2 on node1: sum 1 3 rank 1 of 2 on node2: sum 1"
run mpirun fate signal 3 15
expect "a failure is one message" status 143 err-lines 1 err-has "rank 3 on node2"
head -c 1M /dev/urandom >random
run mpirun -H node2 cat random
ok "a step of one node changes no byte" cmp stdout random
run mpirun -H node2 cat random : -H node3 true
ok "nor does a called daemon" cmp stdout random
run taskset -c 0 mpirun -np 16 -H node1:8,node2:8 --report-bindings fate
expect "a job runs from a cpuset of one core" status 0 lines 16 err-lines 16

# Some of these would shape the lab's Slurm, and the rest a later one.
shaping=(SLURM_CPUS_PER_TASK=1 SRUN_CPUS_PER_TASK=1 SLURM_TRES_PER_TASK=cpu=1 SLURM_NTASKS_PER_GPU=1
	SLURM_GPUS=1 SLURM_LABELIO=1 SLURM_EXACT=1 SLURM_DEBUG=1 SLURM_MEM_PER_NODE=9T SRUN_OUTPUT=/dev/null
	SLURM_CPUS_PER_TASK_HET_GROUP_0=1)
mkdir spy
printf '#!/bin/sh\nenv >%s/srun.env\nexec %s "$@"\n' "$SCRATCH" "$(command -v srun)" | install /dev/stdin spy/srun
for hosts in node1 node1,node2; do
	run env "${shaping[@]}" "PATH=$SCRATCH/spy:$PATH" mpirun -H $hosts --bind-to none sh -c 'nproc; env'
	expect "the shape of the job's tasks does not confine the ranks on $hosts" status 0 err "" \
		out-like '^2$' out-lacks SLURM_EXTERNAL_LAUNCHER
	is "they have its variables" "$(grep -Fx "${shaping[@]/#/-e}" stdout | sort -u | wc -l)" ${#shaping[@]}
	is "but srun has only its own" \
		"$(grep -Fx "${shaping[@]/#/-e}" -e SLURM_EXTERNAL_LAUNCHER=1 srun.env)" SLURM_EXTERNAL_LAUNCHER=1
done

run srun -N 1 -n 1 mpirun fate
expect "mpirun may itself be a step" status 0 lines 8 err ""
SLURM_TASKS_PER_NODE='1(x4)' run srun --interactive --preserve-env --mpi=none mpirun "${WHERE[@]}"
is "in salloc's interactive step there is a rank for each task" "$(places)" "node1 node2 node3 node4"
run srun --mpi=pmi2 fate
expect "a Skiff program runs under srun --mpi=pmi2" status 0 lines 8 out-has "rank 3 of 8 on node2: sum 28"
run srun --mpi=none fate
expect "and with no PMI it says so, in place of being rank 0 each time" status failure out "" err-has "--mpi=pmi2"

# From here on each node has a cache of its own. node1 has the binary, and node2 has no room for it.
export XDG_CACHE_HOME=/dev/shm/cache
run mpirun -H node1 true
lab-rsh node2 "mkdir $XDG_CACHE_HOME; mount -t tmpfs -o size=64k,mode=700 full $XDG_CACHE_HOME"
run_counted mpirun fate
expect "one step sends the binary to the nodes that lack it, as often as each asks" status 0 lines 8 err ""
is "and is one step" "$steps" 1
lab-rsh node2 "umount $XDG_CACHE_HOME"

job_folders() { for node in node{1..4}; do lab-rsh "$node" "find /dev/shm $TMPDIR -name 'job-*'"; done; }
printf '#!/bin/sh\nsetsid sleep 100 &\necho ready\nexec sleep 100\n' | install /dev/stdin "$TMPDIR/sent"
chain=(--grace 0.1 --fanout 1 -H 'node1,node2,node3' "$TMPDIR/sent")
start mpirun "${chain[@]}"
eventually has_lines 3
is "each node has a folder for what it was sent" "$(job_folders | wc -l)" 3
{
	kill -KILL "$job"
	finish
} 2>/dev/null
ok "no process outlives kill -9 of mpirun" eventually nothing_is_left
ok "nor the step" eventually has_no_step
is "nor any file" "$(job_folders)" ""

start mpirun "${chain[@]}"
eventually has_lines 3
kill -KILL "$(daemon_on node2)"
finish
expect "a killed daemon ends the job, by name" status 1 err-lines 1 err-has "lost node2"
ok "no process remains, above it or below" eventually nothing_is_left
is "nor any file" "$(job_folders)" ""

lab-rsh node3 "nft 'table ip wall { chain in { type filter hook input priority 0; tcp dport 7000 reject with tcp reset; }; }'"
run_counted mpirun --tcp-ports 7000-7009 -H node2,node3,node4 hostname
expect "a node that cannot be called is used all the same, with a notice" status 0 lines 3 err-lines 1 \
	err-like "node3: its daemon cannot be reached by TCP .*:7000.*a step each"
is "and a step of its own" "$steps" 2

kill -KILL "$(<"$LAB/slurm/node4.pid")"
run mpirun --launch-timeout 4 --skip-dead-hosts -bynode -n 4 "${WHERE[@]}"
expect "a node whose slurmd is dead is named" status 0 err-lines 1 err-has "skipping node4: "
is "and spoils nothing for the rest" "$(places)" "node1 node2 node3 node1"
ok "nothing is left" eventually nothing_is_left

done_testing
