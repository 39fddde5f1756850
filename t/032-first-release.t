#!/bin/bash
# The first release stays whole: a real build of it works with this one, in every mix.
#
# A static program keeps its own library under either mpirun, so the mixed jobs are made of those.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"
. "$ROOT/t/lib/fake-verbs.sh"
plain_build_only
first=$ROOT/build/first-release
[ -x "$first/mpirun" ] || skip_all "git's history lacks the first release"
old=$first/static
new=$BUILD/t/static

run mpirun -n 3 "$first/dynamic/mixed"
expect "a program linked with the first release runs under this mpirun" status 0 out "3 over shm" err ""
run mpirun -n 1 env LD_TRACE_LOADED_OBJECTS=1 "$first/dynamic/mixed"
expect "which gives it this library" out-has libmpi_abi.so.1 out-lacks "$first"
run mpirun -n 3 "$old/mixed"
expect "so does a static one" status 0 out "3 over shm" err ""
run "$first/mpirun" -n 3 "$new/mixed"
expect "a static program of this release runs under the first mpirun" status 0 out "3 over shm" err ""

# mixed_job DESCRIPTION MPIRUN BTL FOLDER FOLDER FOLDER: four ranks, two from the middle folder.
mixed_job() {
	local case words
	for case in "traffic 1 5|verified: $3 $3 $3" "mixed|4 over $3" "coll_move 8193|ok" "coll_reduce 8193|ok"; do
		read -ra words <<<"${case%|*}"
		run "$2" --btl "$3" -n 1 "$4/${words[0]}" "${words[@]:1}" : -n 2 "$5/${words[0]}" "${words[@]:1}" \
			: -n 1 "$6/${words[0]}" "${words[@]:1}"
		expect "$1, over $3: ${words[0]}" status 0 out "${case#*|}" err ""
	done
}

for btl in shm tcp; do
	mixed_job "an old rank first" mpirun $btl "$old" "$new" "$new"
	mixed_job "an old rank last" mpirun $btl "$new" "$new" "$old"
done
mixed_job "old and new ranks under the first mpirun" "$first/mpirun" shm "$new" "$old" "$new"

# Rank 0 sends. These are the protocols that have changed since.
for btl in shm tcp; do
	run mpirun --btl $btl -n 1 "$new/stall" cancels : -n 1 "$old/stall" cancels
	expect "$btl: sends to an old rank are cancelled, or else arrive" status 0 out ok err ""
	for order in "old new" "new old"; do
		read -r from to <<<"$order"
		run mpirun --btl $btl -n 1 "${!from}/stall" overtake unordered : -n 1 "${!to}/stall" overtake unordered
		expect "$btl: large strided messages go from $from to $to" status 0 out ok err ""
		slow=(slow 4000 8000 steady isend)
		run mpirun --btl $btl -n 1 "${!from}/stall" "${slow[@]}" : -n 1 "${!to}/stall" "${slow[@]}"
		expect "$btl: so does a flood, to a slow receiver" status 0 lines 1 err ""
	done
done

# A static program cannot load the fake, so here the old ranks are given their old shared library.
# They know nothing of rails, which the new ranks have between them.
export FAKE_VERBS_PORTS="ib0,ordered,forgiving ib1,lid=2,forgiving"
old_library=(env "LD_LIBRARY_PATH=$first/lib")
run mpirun -n 1 "${old_library[@]}" LD_TRACE_LOADED_OBJECTS=1 "$first/dynamic/mixed"
expect "a rank can keep the first release's library" out-has "$first/lib/libmpi_abi.so.1"
for case in "traffic 1 5" mixed; do
	read -ra words <<<"$case"
	rm -f "$FAKE_VERBS_FABRIC"
	run mpirun --btl verbs -n 1 "${old_library[@]}" "$first/dynamic/${words[0]}" "${words[@]:1}" \
		: -n 2 "${words[@]}" : -n 1 "${old_library[@]}" "$first/dynamic/${words[0]}" "${words[@]:1}"
	expect "old ranks first and last, over verbs: ${words[0]}" status 0 out-has verbs err ""
done
unset FAKE_VERBS_PORTS

for launcher in mpirun "$first/mpirun"; do
	under="under $([ "$launcher" = mpirun ] && echo this || echo the first) mpirun"
	run "$launcher" --oversubscribe -n 2 "$old/mixed" "$new/mixed"
	expect "old parents spawn new children, $under" status 0 out "4 over shm" err ""
	run "$launcher" --oversubscribe -n 2 "$new/mixed" "$old/mixed"
	expect "new parents spawn old children, $under" status 0 out "4 over shm" err ""
done
run env SKIFF_MPIRUN="$BUILD/mpirun" "$old/mixed" "$new/mixed"
expect "an old program run alone spawns through this mpirun" status 0 out "3 over shm" err ""

# meet SERVER CLIENT: each is old or new, and runs under the mpirun of its own release.
meet() {
	local -A launchers=([old]=$first/mpirun [new]=mpirun)
	local btl
	for btl in shm tcp; do
		mpirun=("${launchers[$1]}" --btl "$btl")
		other=("${launchers[$2]}" --btl "$btl")
		"${mpirun[@]}" --timeout 60 -n 2 "${!1}/three_jobs" A &
		"${other[@]}" --timeout 60 -n 3 "${!2}/three_jobs" B &
		run "${mpirun[@]}" -n 2 "${!1}/three_jobs" C
		wait -n && wait -n || status=$?
		expect "$1 jobs and $2 ones accept and connect, over $btl" status 0 out "7 joined over $btl"
	done
	beside "${launchers[$1]}" -n 1 "${!1}/ports" publish service
	eventually test -e published
	run "${launchers[$2]}" -n 1 "${!2}/ports" look-up service
	expect "a name that the $1 release published is found by the $2" status 0 out connected
	finish_server "and reaches its publisher" ""
}

export SKIFF_NAMES=$SCRATCH/names
meet old new
meet new old

done_testing
