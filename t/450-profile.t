#!/bin/bash
# mpirun --profile says where a job's time and bytes went.
. "$(dirname "$0")/lib/tap.sh"

profile() {
	run mpirun --oversubscribe --profile-json profile.json "$@"
	screen=$err
	run cat profile.json
}

run mpirun -n 8 --oversubscribe --profile late 5 1000 reduce
expect "the screen names the call that took the time, and who was late" status 0 out "" \
	err-has "mpirun: profile of 8 ranks" err-like '^Outside MPI .* 5$' \
	err-like '^  MPI_Allreduce +8 ' err-like '^Rank 5 on .* kept others waiting' \
	err-like '^Sent by shm: '
ok "it fits a terminal" test "$(wc -l <<<"$err")" -lt 24 -a "$(wc -L <<<"$err")" -le 80

for way in broadcast chain; do
	profile -n 8 late 3 600 $way
	json "in a $way, those who only passed the delay on are not blamed for it" \
		'[r["rank"] for r in it["ranks"] if r["delay_seconds"] > 0.3] == [3]'
done

for btl in shm tcp; do
	profile -n 3 --btl $btl late 0 0 ring
	json "over $btl every byte and call is counted, but for those under MPI_Pcontrol(0)" \
		"it['format'] == 1 and it['total']['calls']['MPI_Sendrecv_replace']['count'] == 6006 and
		all(r['sent'] == {'$btl': {'messages': 2002, 'bytes': 2 * (8000 + 2**20)}} and r['finalized']
		    for r in it['ranks'])"
done

profile -n 2 late 0 300 threads
json "threads that wait together count once as the rank's time" \
	'it["total"]["calls"]["MPI_Sendrecv_replace"]["count"] == 8000 and
	all(r["mpi_seconds"] <= r["seconds"] for r in it["ranks"]) and
	it["ranks"][1]["calls"]["MPI_Sendrecv_replace"]["seconds"] > 2 * it["ranks"][1]["mpi_seconds"]'

profile -n 2 --timeout 2 late 0 0 forever
json "a job that is killed has a profile of the time until shortly before" \
	'it["total"]["calls"]["MPI_Allreduce"]["count"] > 0 and not it["ranks"][0]["finalized"]'
ok "and the screen says so" grep -q "2 did not finalize" <<<"$screen"

profile -n 1 spawn_loop 2 disconnect
json "spawned ranks are in it" '[r["job"] for r in it["ranks"]] == [1, 2, 3]'

profile -n 2 sh -c 'late 0 0 reduce && late 0 0 reduce'
json "a script's programs are added up" \
	'[r["calls"]["MPI_Allreduce"]["count"] for r in it["ranks"]] == [2, 2]'

run mpirun -n 2 late 0 0 reduce
expect "nothing is said unasked" status 0 err ""
run mpirun -n 2 --profile true
expect "a program with no MPI gets one line" status 0 err-lines 1 err-has "no profile"
run mpirun -n 1 --profile-json missing/file touch ran
expect "a file that cannot be made is refused" status 1 err-has "cannot write missing/file"
ok "before the run" test ! -e ran
run mpirun -n 1 --profile-json /dev/full late 0 0 reduce
expect "a file that cannot be finished fails the run" status 1 err-has "No space left"
cp "$BUILD/t/late" mine
run mpirun -n 1 --profile-json ./mine true
expect "a program is not taken for the file" status 1 err-has "./mine is a program"
ok "and is left whole" cmp mine "$BUILD/t/late"

# PMPI tools. A sanitizer's runtime insists on being loaded first.
if [ -z "$SANITIZE" ]; then
	need mpicc.mpich
	for face in standard mpich; do
		if [ $face = mpich ]; then cc=(mpicc.mpich) abi=(--abi mpich); else cc=(mpirun --cc) abi=(); fi
		"${cc[@]}" -shared -fPIC -Dmain=unused "$ROOT/t/programs/api_profiler.c" -o $face.so
		"${cc[@]}" -w "$ROOT/t/programs/late.c" -o $face
		run mpirun -n 2 --profile "${abi[@]}" -x LD_PRELOAD="$PWD/$face.so" ./$face 0 0 reduce
		expect "a preloaded PMPI tool comes before the $face face" status 0 \
			out $'1 calls\n1 calls' err-has "profile of 2 ranks"
		run env LD_PRELOAD="$PWD/$face.so" mpirun -n 1 "${abi[@]}" ./$face 0 0 reduce
		expect "also from mpirun's own variables" status 0 out "1 calls"
	done
fi

done_testing
