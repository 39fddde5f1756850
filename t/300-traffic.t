#!/bin/bash
# Messages on one host, over shared memory and over TCP.
. "$(dirname "$0")/lib/tap.sh"

run traffic
expect "a program run alone sends to itself" status 0 out "verified:" err ""

for btl in shm tcp; do
	run mpirun -n 4 --btl $btl traffic "${TEST_SEED:-1}"
	expect "$btl: seeded traffic between all pairs" status 0 out "verified: $btl $btl $btl"

	for case in truncated unattended drowsy; do
		run mpirun -n 2 --btl $btl strain $case
		expect "$btl: $case" status 0 out ok
	done

	run mpirun -n 2 --btl $btl strain deserted
	expect "$btl: waiting for a rank that has exited is an error" status 0 \
		out-like "MPI_Recv: rank 1 .*has exited"

	run mpirun -n 2 --btl $btl strain abandoned
	expect "$btl: sends that nobody receives do not hold up MPI_Finalize" status 0
done

run mpirun -n 2 traffic 2 "$(scaled 200 40)"
expect "ranks on one host choose shared memory" status 0 out "verified: shm"

for refused in read write both; do
	run mpirun -n 2 no_attach $refused traffic 4 "$(scaled 100 20)"
	expect "with cross-memory attach refused ($refused), data goes through the ring" status 0 \
		out "verified: shm"
done

run mpirun -n 40 traffic 3 2 100000
expect "among many ranks, frames go through small rings and pools" status 0 out-has "verified: shm"

run mpirun -n 1 env SKIFF_BTL=shm strain late 0 : -n 1 env SKIFF_BTL=tcp strain late 0
expect "a pair with no transport is an error that says why" status failure \
	err-has "no transport in common" err-has "shm: --btl excludes it"

done_testing
