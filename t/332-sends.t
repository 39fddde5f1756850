#!/bin/bash
# Sends that are taken back, that nobody will receive, and that pass each other.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

run stall cancels must
expect "a program run alone cancels sends to itself" status 0 out ok

for btl in shm tcp; do
	run mpirun -n 2 --btl $btl stall cancels must
	expect "$btl: unmatched sends are cancelled, and the others arrive" status 0 out ok

	run mpirun -n 2 --btl $btl stall too-late
	expect "$btl: a send that has matched completes" status 0 out ok

	for link in "" linked; do
		run mpirun -n 2 --btl $btl stall unread $link
		expect "$btl: only small sends to a ${link:-silent} rank that has left are dropped" status 0 out ok
	done

	SKIFF_PROGRESS=off run mpirun -n 2 --btl $btl stall overtake
	expect "$btl: other messages pass a large strided one" status 0 out ok
done

for words in "cancels must" overtake "head-on 4000 1000"; do
	# shellcheck disable=SC2086 # the case has arguments
	SKIFF_PROGRESS=off on "" stall $words
	expect "verbs: $words" status 0 out ok
done

done_testing
