#!/bin/bash
# Collectives under MPI_THREAD_MULTIPLE.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 3 coll_edges threads
expect "threads run collectives at once, each on its own communicator" status 0 out ok
done_testing
