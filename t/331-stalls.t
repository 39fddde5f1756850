#!/bin/bash
# Senders that run ahead of their receivers.
. "$(dirname "$0")/lib/tap.sh"

# grew_less DESCRIPTION KIB: about the last run. A sanitizer's memory is its own.
grew_less() {
	expect "$1" status 0 err "" out-like '^-?[0-9]+$'
	[ -n "$SANITIZE" ] || ok "...and grows by less than $2 KiB" test "$out" -lt "$2"
}

run stall head-on 4000 1000
expect "a program run alone sends much to itself before it receives" status 0 out ok

for btl in shm tcp; do
	for shape in "30000 0" "4000 1000" "400 12000" "40 131072" "4000 1000 wait" "30000 100 test"; do
		# shellcheck disable=SC2086 # the shape is several words
		SKIFF_CROWDED=off run mpirun -n 2 --btl $btl stall head-on $shape
		expect "$btl: both send first: $shape" status 0 out ok err ""
	done

	SKIFF_UNEXPECTED_MAX=0 run mpirun -n 2 --btl $btl stall owed
	expect "$btl: credit that is owed leaves the allowance whole" status 0 out ok

	SKIFF_UNEXPECTED_MAX=2M run mpirun -n 3 --btl $btl stall head-on 8000 1000
	expect "$btl: past the limit, a ring's deadlock ends the job" status failure \
		err-has "deadlock: rank" err-has "2048 KiB" err-has SKIFF_UNEXPECTED_MAX
done

run mpirun -n 5 stall head-on 4000 1000
expect "a ring of ranks all send first" status 0 out ok

for manner in receive any probe barrier poll; do
	run mpirun -n 3 stall behind-flood 2200 1000 $manner
	expect "what lies behind a flood is reached: $manner" status 0 out ok
done

for manner in any probe barrier; do
	SKIFF_UNEXPECTED_MAX=2M run mpirun -n 3 stall behind-flood 8000 1000 $manner
	expect "past the limit it is a deadlock: $manner" status failure err-has SKIFF_UNEXPECTED_MAX
done

for source in one any; do
	SKIFF_UNEXPECTED_MAX=3M run mpirun -n 3 stall patient 4000 8000 $source
	grew_less "at the limit, a rank whose wait will end goes on waiting: $source" 5000
done

for manner in sleep steady busy; do
	run mpirun -n 2 stall slow 4000 8000 $manner
	grew_less "a slow receiver holds its senders back: $manner" 4000
done

run mpirun -n 2 stall slow 200000 8 sleep isend
grew_less "so it does with envelopes" 10000

SKIFF_UNEXPECTED_MAX=0 run mpirun -n 2 strain last-first 60000
expect "the limit does not stop envelopes that a correct program needs" status 0 out ok

run mpirun -n 1 -x SKIFF_UNEXPECTED_MAX=lots true
expect "a limit that is not a size is refused" status failure err-has SKIFF_UNEXPECTED_MAX

SKIFF_UNEXPECTED_MAX=lots run stall owed
expect "so it is without mpirun" status failure err-has SKIFF_UNEXPECTED_MAX

done_testing
