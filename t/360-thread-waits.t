#!/bin/bash
# Under MPI_THREAD_MULTIPLE, every way to wait against every way that a wait can end.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
export FAKE_VERBS_PORTS=ib0,ordered
seed=${TEST_SEED:-1}
LIMIT=120

run waits "$seed" 300
expect "no thread of a program run alone misses its wake-up, even among 300" status 0 out ok err ""
for btl in shm tcp verbs; do
	SKIFF_CROWDED=on run mpirun -n 2 --btl $btl waits $((++seed))
	expect "nor with a peer, over $btl" status 0 out ok err ""
done
SKIFF_CROWDED=off run mpirun -n 2 waits $((++seed)) "$(scaled 300 30)"
expect "nor when waiters poll for longer, as they do with a core each" status 0 out ok err ""
SKIFF_PROGRESS=off run mpirun -n 2 waits $((++seed))
expect "nor with no progress thread to cover for them" status 0 out ok err ""

done_testing
