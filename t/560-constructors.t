#!/bin/bash
# The calls that make communicators.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 4 --oversubscribe comm_making
expect "they read only what is significant, and keep nothing for a tag" status 0 out ok err ""
done_testing
