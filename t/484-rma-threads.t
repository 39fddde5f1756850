#!/bin/bash
# Windows under MPI_THREAD_MULTIPLE.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
export FAKE_VERBS_PORTS=ib0,ordered

for btl in shm tcp verbs; do
	run mpirun -n 2 --btl $btl rma_threads 24
	expect "threads share an epoch, lock a target each, and fence a window each, over $btl" \
		status 0 out ok err ""
done

done_testing
