#!/bin/bash
# Windows as objects, and their misuse: each gets its class, and no memory changes.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
export FAKE_VERBS_PORTS=ib0,atomics=2

for btl in shm tcp verbs; do
	rm -f "$FAKE_VERBS_FABRIC"
	run mpirun -n 3 --btl $btl rma_errors
	expect "bad accesses, epochs and arguments are refused, over $btl" status 0 out ok err ""
done

ASAN_OPTIONS="${ASAN_OPTIONS:-} allocator_may_return_null=1" run mpirun -n 3 rma_objects
expect "windows have attributes, names, hints and error handlers" status 0 out ok

run mpirun -n 2 rma_errors range
expect "by default an access outside a window ends the job, in one line" status failure \
	err-lines 1 err-has "rank 0" err-has MPI_ERR_RMA_RANGE
run mpirun -n 2 rma_errors epoch
expect "and so does one outside an epoch" status failure err-lines 1 err-has MPI_Put \
	err-has MPI_ERR_RMA_SYNC

done_testing
