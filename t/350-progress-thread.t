#!/bin/bash
# Nobody waits for a rank that is computing, and its progress thread keeps out of its way.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
. "$ROOT/t/lib/fake-verbs.sh"
export FAKE_VERBS_PORTS=ib0,ordered SKIFF_CROWDED=off TSAN_OPTIONS="${TSAN_OPTIONS:-} atexit_sleep_ms=0"

# holds_for DESCRIPTION MPIRUN-ARGUMENT...
holds_for() {
	rm -f met-* "$FAKE_VERBS_FABRIC"
	LIMIT=30 run mpirun "${@:2}"
	expect "$1" status 0 out ok err ""
}

for btl in shm tcp verbs; do
	two=(-n 2 --btl "$btl")
	holds_for "$btl: a first message leaves for a busy rank" "${two[@]}" busy unexpected
	holds_for "$btl: a busy rank matches a message" "${two[@]}" busy small
	holds_for "$btl: a busy sender finishes a rendezvous" "${two[@]}" busy sender
	holds_for "$btl: so does a busy receiver" "${two[@]}" busy receiver
	holds_for "$btl: a busy receiver returns credit" "${two[@]}" busy credit
	SKIFF_CROWDED=on holds_for "$btl: a busy rank does its part of a collective, when crowded too" \
		-n 4 --btl $btl busy collective
	holds_for "$btl: a thread that nobody needs stops waking" "${two[@]}" busy quiet
	# LeakSanitizer, in the child, would look for its parent's threads.
	LSAN_OPTIONS=detect_leaks=0 holds_for "$btl: a forked child exits cleanly" "${two[@]}" busy fork
done

holds_for "the thread takes no signal" -n 2 busy signals
holds_for "it runs no operator of the program's" -n 2 busy operator
holds_for "and no attribute's callback" -n 2 busy attribute
holds_for "it goes on after an error handler has jumped out of a call" -n 2 busy thrown
for case in small sender credit collective quiet; do
	holds_for "with membarrier refused: $case" -n 2 no_membarrier busy $case
done
SKIFF_PROGRESS=off holds_for "with SKIFF_PROGRESS=off there is no second thread" -n 2 busy single

reports() { kill -QUIT "$job" && sleep 0.2 && grep -q "$1" stderr; }
start mpirun -n 2 fate hang 1
eventually has_lines 2
ok "the report on a job that hangs says who is computing" \
	eventually reports 'rank 0: MPI_Recv from 1, tag 3; rank 1: computing'
kill -TERM "$job"
finish

done_testing
