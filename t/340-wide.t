#!/bin/bash
# Traffic between all pairs of many ranks on one host, for an ordinary user.
# Runs alone, because it would starve the test beside it.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/user.sh"
settle_user wide traffic coll_move coll_reduce
LIMIT=150

ranks=$(scaled 512 24)
run as-user mpirun -n "$ranks" wide all-pairs
expect "all pairs of $ranks ranks exchange messages" status 0 err "" out-has "$ranks exchanged over shm"
ok "with at most 32 descriptors a rank" test "$(sed -n 's/^descriptors: //p' <<<"$out")" -le 32

ranks=$(scaled 100 8)
run as-user mpirun --oversubscribe -n "$ranks" wide spawn "$ranks"
expect "so do $ranks parents and as many children" status 0 err "" \
	out-has "$((2 * ranks)) exchanged over shm"

# Twelve are stuck: more than it takes to pin all that a sender has, at an eighth each.
ranks=$((3 + $(scaled 12 2)))
for rounds in 0 100; do
	rm -f stuck-* resume
	run as-user mpirun -n "$ranks" wide stopped $rounds
	expect "stopped receivers hold up nobody else, after $rounds rounds of talk" status 0 out ok err ""
done
for progress in on off; do
	rm -f stuck-* resume
	SKIFF_PROGRESS=$progress run as-user mpirun -n "$ranks" wide absent
	expect "nor do those that stay outside MPI, with progress $progress" status 0 out ok err ""
done

export SKIFF_CROWDED=off
run as-user mpirun -n 3 traffic 5 5
expect "traffic arrives when ranks act as if each had a core" status 0 out "verified: shm shm"
for program in coll_move coll_reduce; do
	run as-user mpirun -n 3 $program "$(scaled 70001 100)"
	expect "and $program's collectives are right" status 0 out ok
done

done_testing
