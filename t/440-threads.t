#!/bin/bash
# MPI_THREAD_MULTIPLE.
. "$(dirname "$0")/lib/tap.sh"

run api_threads
expect "threads of a program run alone call MPI at once" status 0 out ok err ""

for btl in shm tcp; do
	run mpirun -n 2 --btl $btl api_threads
	expect "and those of two ranks, over $btl" status 0 out ok err ""
done

done_testing
