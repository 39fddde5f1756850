#!/bin/bash
# Going on after a rank has failed.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need mpicc.mpich
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh

# Rank 1 ends only once mpirun has spoken of rank 0.
outlives=(sh -c '[ $PMI_RANK = 1 ] || exit 3; until [ -s stderr ]; do sleep 0.02; done; echo finished')
while read -ra options; do
	run mpirun -n 2 "${options[@]}" "${outlives[@]}" </dev/null
	expect "${options[*]}" status 3 out finished err-lines 1 err-has "status 3; the other ranks go on"
done <<'END'
--keep-going
--enable-recovery
-disable-auto-cleanup
-mca orte_abort_on_non_zero_status 0
--runtime-options error-nonzero=false
--runtime-options recoverable,timeout=1:00
END
for options in "--enable-recovery --disable-recovery" "-mca orte_abort_on_non_zero_status 1"; do
	# shellcheck disable=SC2086 # it is several words
	run mpirun -n 2 $options "${outlives[@]}"
	expect "$options ends the job" status 3 out ""
done
run mpirun -n 2 -mca orte_abort_on_non_zero_status 0 fate signal 1 9
expect "allowing a status does not allow a signal" status 137 err-lacks "go on"
run mpirun -n 1 -mca orte_allowed_exit_without_sync 1 fate exit 0 0
expect "MPI_Finalize may be excused" status 0 err ""
run mpirun -n 30 --keep-going false
expect "of many failures, ten are named" status 1 err-lines 11 err-has "30 of the 30 ranks failed"
run mpirun -n 2 --max-restarts 2 true
expect "restarts are refused" status 1 err-has --keep-going

told=$'told\ntold\ntold\nsum 3, farewell 42'
for hosts in node1:4 node1:2,node2:2; do
	for way in recv any ssend barrier; do
		run mpirun --keep-going -H $hosts survivor $way kill
		expect "on $hosts, those in $way get an error, and go on" status 137 sorted "$told" err-has SIGKILL
	done
done
run mpirun --keep-going -n 3 sh -c 'until [ -s stderr ]; do sleep 0.02; done; exec survivor any absent' : -n 1 false
expect "so do those that start after the failure" status 1 sorted "${told/42/0}" err-lines 1
run mpirun --keep-going -n 3 survivor any absent : -n 1 true
expect "or wait for a rank that never calls MPI_Init" status 1 sorted "${told/42/0}" err-lines 1
run mpirun --keep-going -n 1 survivor recv absent alone : -n 1 true : -n 1 sh -c 'sleep 0.1'
expect "or for the last of several such" status 1 out-has told out-lacks "not told" err-lines 2
start mpirun --keep-going --dead-after 1.5 -H node1:3,node2 survivor any hang
eventually has_lines 1
silence node2
finish
expect "or for one whose host is lost" status 1 out-has "sum 3" out-lacks "not told" err-has "lost node2"

run mpirun --keep-going --initial-errhandler return -n 4 survivor recv kill fatal
expect "the initial error handler may be one that returns" status 137 sorted "$told"
if [ -z "$SANITIZE" ]; then
	run mpirun --keep-going -n 4 survivor any segv
	expect "a crash is explained" status 139 sorted "$told" err-has "crashed:" err-has survivor.c
fi
run mpirun --keep-going -n 3 survivor recv exit fatal
expect "an error that is fatal still ends the job, with the first failure's status" \
	status 3 err-lines 2 err-has "MPI_Recv"
run mpirun --keep-going -n 3 survivor recv abort
expect "and so does MPI_Abort" status 4 err-lines 1

printf '#!/bin/sh\nuntil [ -e go ]; do sleep 0.02; done; exit 6\n' >doomed
chmod +x doomed
parent=(sh -c 'rm -f go; spawner 1 program=./doomed ompi_non_mpi=1 fatal
	touch go; until [ -s stderr ]; do sleep 0.02; done; sleep "$0"; echo outlived')
run mpirun --report-child-jobs-separately -n 1 "${parent[@]}" 0.5
expect "--report-child-jobs-separately" status 0 out-has outlived err-has "the other jobs go on"
run mpirun -n 1 "${parent[@]}" 100
expect "without which a child's failure ends the run" status 6 out-lacks outlived

mpicc.mpich -D_GNU_SOURCE "$ROOT/t/programs/fate.c" -o foreign
run mpirun --abi native --keep-going -n 2 ./foreign exit 1 5
expect "a program on its own MPICH is ended, since it would wait for ever" status 5 err-has "--abi mpich"

done_testing
