#!/bin/bash
# Every collective on one host: blocking, non-blocking and persistent, in place or not, on
# intracommunicators and intercommunicators. The argument is the largest count, in ints.
. "$(dirname "$0")/lib/tap.sh"

all_pass() {
	run mpirun "${@:3}" coll_move "$2"
	expect "data moves among $1" status 0 out ok
	run mpirun "${@:3}" coll_reduce "$2"
	expect "data is reduced among $1" status 0 out ok
}

all_pass "1 rank" 70001 -n 1

# Ranks that take turns on CPUs have algorithms of their own, so both sets are forced.
export SKIFF_CROWDED=on
all_pass "3 crowded ranks" 8193 -n 3
if [ -z "$SANITIZE" ]; then
	all_pass "5 crowded ranks" 70001 -n 5
	all_pass "35 crowded ranks" 1 -n 35
fi

SKIFF_CROWDED=off
all_pass "5 ranks with CPUs to spare" 8193 -n 5
if [ -z "$SANITIZE" ]; then
	all_pass "2 ranks with CPUs to spare" 400003 -n 2
	all_pass "9 ranks with CPUs to spare" 3 -n 9
fi
done_testing
