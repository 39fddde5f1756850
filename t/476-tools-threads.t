#!/bin/bash
# MPI_T from threads of its own.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 2 --bind-to none tools_threads multiple
expect "threads start and stop counters while another communicates" status 0 out ok err ""

run mpirun -n 1 --bind-to none tools_threads single
expect "whatever MPI's own thread level" status 0 out ok err ""

done_testing
