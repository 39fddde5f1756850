#!/bin/bash
# MPI-IO on one host.
. "$(dirname "$0")/lib/tap.sh"

for ranks in 1 4; do
	run mpirun -n $ranks io_calls
	expect "the calls on files, with $ranks ranks" status 0 out ok err ""
	run mpirun -n $ranks io_views "$(scaled 400 100)"
	expect "random views agree with their model" status 0 out ok err ""
done
run mpirun -n 6 io_stripes
expect "a collective write becomes whole stripes, each server's from one rank" status 0 out ok err ""
run mpirun -n "$(scaled 150 20)" io_numbers write wide
is "a wide job writes one file" "$status $(cksum <wide)" "0 $(seq -w 0 9999 | cksum)"
rm wide
run mpirun -n 3 io_datareps
expect "data is converted" status 0 out ok err ""
run mpirun -n 3 io_failures
expect "bad calls fail alike on every rank" status 0 out ok err ""
is "no file is left" "$(ls)" $'stderr\nstdout'

mkfifo pipe
run mpirun -n 2 io_failures open pipe
expect "a pipe is refused, and not waited for" status 0 out-has MPI_ERR_BAD_FILE

run mpirun -n 3 prlimit --fsize=1000000 io_failures fill large
expect "ulimit -f is a quota, and kills nobody" status 0 out-has MPI_ERR_QUOTA out-has "ulimit -f"

if [ -z "$SANITIZE" ] && [ -d "$MPICH5" ]; then
	for program in io_calls io_datareps io_failures; do
		gcc -w -D_GNU_SOURCE -I"$ROOT/t" -I"$MPICH5/include" "$ROOT/t/programs/$program.c" -o $program \
			-L"$MPICH5/lib" -Wl,-rpath-link,"$MPICH5/lib" -lmpi
		run mpirun -n 2 ./$program
		expect "$program passes when built for MPICH" status 0 out ok err ""
	done
else
	skip "programs built for MPICH" "it needs MPICH 5 and a plain build"
fi
done_testing
