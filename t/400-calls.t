#!/bin/bash
# MPI's calls, apart from datatypes, collectives and dynamic processes.
. "$(dirname "$0")/lib/tap.sh"

run api_messages
expect "a program run alone sends to itself in every way" status 0 out ok err ""

for btl in shm tcp; do
	run mpirun -n 3 --btl $btl api_messages
	expect "every way to send, receive, probe and complete works over $btl" status 0 out ok err ""

	run mpirun -n 3 --btl $btl api_sessions
	expect "sessions come and go around MPI_Init over $btl" status 0 out ok err ""
done

run mpirun -n 3 api_waitany
expect "MPI_Waitany fails only when no request can complete" status 0 out ok err ""

run mpirun -n 4 api_objects
expect "groups, communicators, attributes, info and topologies work" status 0 out ok err ""

run api_profiler
expect "a profiler sees the program's calls, and no others" status 0 out "2 calls"

if [ -z "$SANITIZE" ]; then
	mpirun --cc -static "$ROOT/t/programs/api_profiler.c" -o profiled
	run ./profiled
	expect "also when it is linked statically" status 0 out "2 calls"
fi

done_testing
