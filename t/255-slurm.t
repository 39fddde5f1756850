#!/bin/bash
# Inside allocations of a real Slurm, on a cluster with no ssh.
# shellcheck disable=SC2016 # the allocation's shell expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
. "$ROOT/t/lib/slurm.sh"
need slurmctld slurmd munged
plain_build_only
in_lab cluster-lab 2
start_slurm

# inside NAME COMMAND...: runs a command within the allocation, and keeps its results for recall.
cat >allocation <<-'END'
	inside() { timeout 60 "${@:2}" >"$1.out" 2>"$1.err" </dev/null; echo $? >"$1.status"; }
	inside whole mpirun fate
	for i in 1 2 3; do inside "beside$i" mpirun -n 2 -bynode sh -c \
		'echo >>arrived; until [ $(wc -l <arrived) = 6 ]; do sleep 0.05; done; exec fate' & done
	wait
	inside failing mpirun fate signal 3 11
	inside bytes mpirun -H node2 cat random
	inside narrow taskset -c 0 mpirun -np 16 -hostfile HOSTFILE_2x8 -nolocal --report-bindings fate
	inside step srun -N 1 -n 1 mpirun fate
	inside pmi2 srun --mpi=pmi2 fate
	inside none srun --mpi=none fate
END
recall() { run sh -c 'cat $0.out; cat $0.err >&2; exit $(cat $0.status)' "$1"; }
printf 'node1 slots=8\nnode2 slots=8\n' >HOSTFILE_2x8
head -c 1M /dev/urandom >random
LIMIT=200 run salloc -N 2 -n 4 bash allocation

recall whole
expect "the allocation gives the hosts, and srun starts the daemons" \
	status 0 lines 4 out-has "rank 1 of 4 on node1" out-has "rank 2 of 4 on node2" err ""
for i in 1 2 3; do
	recall beside$i
	expect "three mpiruns share it at once: $i" status 0 lines 2 err ""
done
recall failing
expect "a failure is one message" status 139 err-lines 1 err-has "rank 3 on node2"
ok "srun changes no byte" cmp bytes.out random
recall narrow
expect "a hostfile job runs from a cpuset of one core" status 0 lines 16 err-lines 16
recall step
expect "mpirun may itself be a step" status 0 lines 4 err ""
recall pmi2
expect "a Skiff program runs under srun --mpi=pmi2" status 0 lines 4 out-has "rank 3 of 4 on node2: sum 6"
recall none
expect "and with no PMI it says so, in place of being rank 0 four times" status failure out "" err-has "--mpi=pmi2"
ok "nothing is left" eventually nothing_is_left

done_testing
