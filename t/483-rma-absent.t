#!/bin/bash
# Nobody in a window waits for a rank that is computing, or hangs for one that has died.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
export FAKE_VERBS_PORTS=ib0,atomics=2
LIMIT=30

job() {
	rm -f met-* "$FAKE_VERBS_FABRIC"
	run mpirun -n 3 "$@"
}

for btl in shm tcp verbs; do
	job --btl $btl rma_absent busy
	expect "$btl: a target that makes no call is locked, updated and unlocked" status 0 out ok err ""
	job --btl $btl --keep-going rma_absent holder
	expect "$btl: the others outlive a rank that dies holding locks" status 137 out $'outlived\noutlived'
	job --btl $btl --keep-going rma_absent target
	expect "$btl: and a target, in each kind of epoch" status 137 out $'outlived\noutlived'
done

job --keep-going rma_absent sharer
expect "and one that dies sharing locks" status 137 out $'outlived\noutlived'
job --keep-going rma_absent adder
expect "and one that dies in the middle of an accumulate" status 142 out $'outlived\noutlived'
job rma_absent holder
expect "by default such a death ends the job" status 137 err-has "rank 2"

done_testing
