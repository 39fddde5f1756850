#!/bin/bash
# Collectives and threads: the program's, and the progress thread.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 3 coll_edges threads
expect "threads run collectives at once, each on its own communicator" status 0 out ok

run mpirun -n 2 coll_edges operator-waits
expect "the progress thread leaves a user's operator to the program" status 0 out ok
done_testing
