#!/bin/bash
# Dynamic processes on one host, over shared memory.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"

mpirun=(mpirun --oversubscribe)
other=("${mpirun[@]}")

every_case shm

done_testing
