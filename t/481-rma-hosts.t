#!/bin/bash
# Windows across hosts, where origins reach one target by different transports at once.
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh

# passes DESCRIPTION MPIRUN-ARGUMENT...
passes() {
	rm -f met-*
	run mpirun --bind-to none "${@:2}"
	expect "$1" status 0 out ok
}

hosts=(--btl "shm,tcp" -H "node1:2,node2:2")
passes "the model holds with two ranks on each of two hosts" "${hosts[@]}" rma_model 20 1000000
passes "and with ranks dealt out in turn" "${hosts[@]}" --map-by node rma_model 20 100000
passes "neighbours and strangers update one target" "${hosts[@]}" rma_atomics 20 100000
passes "misuse is refused" "${hosts[@]}" rma_errors
passes "windows are objects like any other" "${hosts[@]}" \
	-x ASAN_OPTIONS="${ASAN_OPTIONS:-} allocator_may_return_null=1" rma_objects
passes "a target that computes serves both" "${hosts[@]}" rma_absent busy

for role in holder target; do
	rm -f met-*
	run mpirun --keep-going --btl shm,tcp -H node1:2,node2:2 rma_absent $role
	expect "the others outlive a $role that is killed" status 137 out $'outlived\noutlived\noutlived'
done

done_testing
