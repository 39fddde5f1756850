#!/bin/bash
# Every collective over several hosts, with ranks placed in each way that changes the algorithms.
# The programs' argument is the largest count, in ints.
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 9

all_pass() {
	local program
	for program in coll_move coll_reduce; do
		run mpirun --agent lab-rsh --bind-to none "${@:3}" "$program" "$2"
		expect "$program: $1" status 0 out ok
	done
}

all_pass "one rank on each of 9 hosts" 257 -n 9 --hostfile "$LAB/hostfile" --map-by node
all_pass "hosts with 4, 1 and 3 ranks" 8193 -H node1:4,node2,node3:3

run mpirun --agent lab-rsh -H node1:3,node2:2,node3 coll_edges one-has-gone 3
expect "they fail, and do not hang, if a host's first rank has gone" status 0 out ok

run mpirun --agent lab-rsh -H node1:3,node2:3,node3:3 coll_edges spares-network
expect "ranks that share a host do not all use the network" status 0 out ok

[ -z "$SANITIZE" ] || done_testing
all_pass "one rank on each of 5 hosts, large data" 70001 -H node1,node2,node3,node4,node5
SKIFF_CROWDED=off all_pass "hosts with CPUs to spare" 8193 -H node1:5,node2:2
done_testing
