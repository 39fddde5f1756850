#!/bin/bash
# Dynamic processes on one host, over TCP.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"

mpirun=(mpirun --oversubscribe --btl tcp)
other=("${mpirun[@]}")

every_case tcp

done_testing
