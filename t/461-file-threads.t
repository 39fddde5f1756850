#!/bin/bash
# MPI-IO under MPI_THREAD_MULTIPLE.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 2 io_threads
expect "threads share files" status 0 out ok err ""
done_testing
