#!/bin/bash
# Sizes, overload and good manners.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only

for btl in shm tcp; do
	LIMIT=120 run mpirun -n 2 --btl $btl strain huge
	expect "$btl: a message of more than 2 GiB" status 0 out ok

	run mpirun -n 2 --btl $btl strain flood
	expect "$btl: a receiver holds little of what it has not asked for" status 0 out ok

	run mpirun -n 2 --btl $btl strain last-first
	expect "$btl: the last of a million messages can be received first" status 0 out ok

	run mpirun -n 2 --btl $btl strain idle
	expect "$btl: a rank that waits sleeps" status 0 out ok
done

LIMIT=120 run bash -c 'ulimit -Sn 1024 && exec mpirun -n 512 strain star'
expect "511 ranks call one at once, under a soft limit of 1,024 descriptors" status 0 out ok

run bash -c 'ulimit -Sn 40 && exec mpirun -n 48 --btl tcp strain all-pairs'
expect "a rank with more peers than its soft limit raises it" status 0 out ok

run mpirun -n 48 --btl tcp bash -c 'ulimit -n 32 && exec strain star'
expect "a hard limit that is too low is named" status failure err-has "open files"

done_testing
