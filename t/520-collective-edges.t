#!/bin/bash
# Collectives that overlap, outlive their arguments, or fail.
. "$(dirname "$0")/lib/tap.sh"

passes() {
	run mpirun -n "$2" coll_edges "${@:3}"
	expect "$1" status 0 out ok
}

passes "hundreds may be under way at once" 5 overlapping
passes "persistent ones may start in a different order on each rank" 4 started-in-any-order
passes "ranks may order blocking, non-blocking and persistent ones differently" 5 forms-in-any-order
passes "communicator, type and operator may be freed meanwhile" 3 arguments-freed
passes "a call that is refused does not disturb the next" 2 bad-arguments
passes "they fail, and do not hang, if the first rank has gone" 5 one-has-gone 0
passes "or if another has" 9 one-has-gone 4
SKIFF_CROWDED=off passes "also with CPUs to spare" 6 one-has-gone 2
passes "or if the other group of an intercommunicator is killed" 3 children-killed
passes "a displacement may exceed an int" 2 wide-arrays
[ -n "$SANITIZE" ] || passes "a count may exceed an int" 2 large-count
done_testing
