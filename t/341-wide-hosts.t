#!/bin/bash
# Traffic between all pairs of many ranks on many hosts, for an ordinary user.
# Runs alone, because it would starve the test beside it.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/user.sh"
hosts=$(scaled 16 4)
each=$(scaled 12 4)
in_lab cluster-lab "$hosts"
settle_user wide

LIMIT=200 run mpirun --agent user-rsh -H "$(seq -s , -f "node%g:$each" "$hosts")" wide all-pairs
expect "all pairs on $hosts hosts of $each exchange messages" status 0 err "" \
	out-has "$((hosts * each)) exchanged over tcp"

done_testing
