#!/bin/bash
# Programs started alone can spawn, meet, and publish names.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"

run family tree 2
expect "a lone program spawns" status 0 out "7 processes" err ""
run env PATH=/usr/bin:/bin "$BUILD/t/family" grow 5
expect "with the mpirun that built it, though that is not on PATH" status 0 out "5 talked"
run env SKIFF_MPIRUN=/absent/mpirun family grow 2
expect "an mpirun that cannot be run is named" status failure err-has /absent/mpirun
run family bad ./absent
expect "it hears of a missing program" status 0 out-has MPI_ERR_SPAWN
# shellcheck disable=SC2016 # the child's shell expands it
late_failure='[ $PMI_RANK = 1 ] || exec "$0" touch began await never
	until [ -e began ]; do sleep 0.02; done; SKIFF_BTL=none exec fate'
for launcher in env "mpirun -n 2"; do
	rm -f began
	LIMIT=25 run $launcher family bad sh -c "$late_failure" "$BUILD/t/unit/inquiry"
	expect "under $launcher, a child's end within MPI_Init is the spawn's error" status 0 \
		out-has MPI_ERR_SPAWN out-has "rank 1 of spawned job 2" out-has SKIFF_BTL
done
run family chatter soon
expect "its connected children's lines are written before it returns" status 0 lines 10000
run family chatter never
expect "also if they go on" status 0 lines 10000
touch parent-gone

three_jobs A &
three_jobs B &
run three_jobs C
expect "three lone programs join" status 0 out "3 joined over shm"
wait 2>/dev/null

beside ports join listen
run ports join dial
expect "two join over the user's socket" status 0 out joined
finish_server "at both its ends" joined

export SKIFF_NAMES=$SCRATCH/state/names
service='../odd name/*'
run ports look-up "$service"
expect "a name that nobody has published" status failure err-has MPI_ERR_NAME

beside ports publish "$service"
eventually test -e published
is "a name is one file that only its user can read" "$(stat -c %a "$SKIFF_NAMES"/*)" 600
run ports publish "$service"
expect "it cannot be published twice" status failure err-has "already published"
kill -9 "$(<published)"
wait 2>/dev/null
run ports look-up "$service"
expect "it dies with its publisher" status failure err-has MPI_ERR_NAME

beside mpirun -n 1 ports publish "$service"
eventually test -e published
run mpirun -n 1 ports look-up "$service"
expect "and can be published again, and found by another mpirun" status 0 out connected
finish_server "which reaches the publisher" ""
is "unpublishing leaves nothing" "$(ls "$SKIFF_NAMES")" ""

chmod o+w "$SKIFF_NAMES"
run ports look-up "$service"
expect "a folder that others can write is not trusted" status failure err-has "another user"

done_testing
