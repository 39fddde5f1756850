#!/bin/bash
# Partitions from many threads.
. "$(dirname "$0")/lib/tap.sh"

for btl in shm tcp; do
	run mpirun -n 2 --btl $btl partitioned_threads
	expect "threads release and take partitions at once, over $btl" status 0 out ok err ""
done

done_testing
