#!/bin/bash
# Partitioned communication.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

run partitioned
expect "a program run alone sends partitions to itself" status 0 out ok err ""

for btl in shm tcp; do
	run mpirun -n 3 --oversubscribe --btl $btl partitioned
	expect "and three ranks round a ring, over $btl" status 0 out ok err ""

	run mpirun -n 2 --btl $btl partitioned unready
	expect "a partition that will never come is an error" status failure out "MPI_Parrived fails" \
		err-like "MPI_Wait: rank 1 .*MPI_ERR_PROC_ABORTED"
done

on "" partitioned
expect "partitions cross an adapter too" status 0 out ok err ""

done_testing
