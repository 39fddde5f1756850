#!/bin/bash
# Windows on one host, against a model and under contention. TEST_SEED varies the operations.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

large=$(scaled 2000000 400000)

run rma_model 20 100000
expect "a program run alone reaches its own windows" status 0 out ok err ""

for btl in shm tcp; do
	run mpirun -n 3 --btl $btl rma_model 40 "$large"
	expect "every operation in every epoch agrees with the model, over $btl" status 0 out ok err ""
	run mpirun -n 3 --btl $btl rma_atomics 30 100000
	expect "accumulates are ordered and atomic, and locks exclude" status 0 out ok err ""
done

run mpirun -n 7 no_attach both rma_model 10 100000
expect "the model holds for more ranks, with cross-memory attach refused" status 0 out ok err ""

# The second adapter says that its atomics are coherent with the processor's, so they are used. A
# fake's cannot be, and so it has no rounds of contention. The third has no RDMA reads.
while read -r rounds options; do
	RANKS=3 on "$options" rma_model 20 500000 </dev/null
	expect "and on a port with options '$options'" status 0 out ok err ""
	RANKS=3 on "$options" rma_atomics "$rounds" 30000 </dev/null
	expect "where accumulates keep their order, with $rounds rounds of contention" status 0 out ok err ""
done <<'END'
10
0 ,atomics=2,ordered,slow
10 ,inline=0,reads=0,atomics=0
END
limited 4096 rma_model 20 1000000 0
expect "a window that is too large to register still works" status 0 out ok err ""

# mixed ATOMICS COMMAND...: rank 0 is reached by shm, by verbs and by TCP.
mixed() {
	rm -f "$FAKE_VERBS_FABRIC"
	FAKE_VERBS_PORTS=ib0,atomics=$1 run mpirun -n 2 "${@:2}" \
		: -n 1 env SKIFF_BTL=verbs,tcp "${@:2}" : -n 1 env SKIFF_BTL=tcp "${@:2}"
}

mixed 1 traffic 1 1
expect "three transports meet at one rank" status 0 out "verified: shm verbs tcp"
mixed 1 rma_atomics 20 30000
expect "whose updates are atomic over all" status 0 out ok
mixed 2 rma_model 15 100000
expect "and agree with the model" status 0 out ok

done_testing
