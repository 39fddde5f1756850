#!/bin/bash
# A bad call raises the standard's class, and says who made it and what was wrong.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 2 api_errors
expect "under MPI_ERRORS_RETURN each bad call returns its class" status 0 out ok err ""

if [ -z "$SANITIZE" ]; then
	run mpirun -n 2 python3 -B "$ROOT/t/programs/api_misuse.py" "$BUILD/lib/libmpi_abi.so.1"
	expect "every function refuses, and names, each bad argument" status 0 \
		lines 1 out-like '^[0-9]{4} calls refused$'
fi

run mpirun -n 2 api_errors rank
expect "by default it ends the job, in one line" status 6 err-lines 1 err-has "rank 1" \
	err-has "MPI_Send: dest is 7, but the communicator has ranks 0 to 1 (MPI_ERR_RANK)"

run mpirun -n 2 api_errors window
expect "the error of a window that is not there goes to the world's handler" status 56 \
	err-has "MPI_Win_fence: win is MPI_WIN_NULL (MPI_ERR_WIN)"

run mpirun -n 2 api_errors abort
expect "MPI_Abort gives mpirun its code" status 42 err-has "rank 1" err-has MPI_Abort

run api_errors early
expect "a call before MPI_Init says so" status failure err-has "MPI_Init has not been called"

run api_errors late
expect "a call after MPI_Finalize says so" status failure err-has "MPI_Finalize has been called"

done_testing
