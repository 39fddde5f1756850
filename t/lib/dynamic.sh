# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tap.sh and its caller
#
# The cases for dynamic processes, written once for every transport and lab. The caller sets the
# array "mpirun" to the command for a job, and "other" to that for a second and third job.

# three_jobs_join A B C TRANSPORT: the sizes of the jobs.
three_jobs_join() {
	"${mpirun[@]}" -n "$1" three_jobs A &
	local first=$!
	"${other[@]}" -n "$2" three_jobs B &
	local second=$!
	run "${other[@]}" -n "$3" three_jobs C
	wait $first && wait $second || status=$?
	expect "jobs of $1, $2 and $3 join" status 0 out "$(($1 + $2 + $3)) joined over $4"
}

# spawn_loops ROUNDS
spawn_loops() {
	local mode
	for mode in disconnect keep; do
		LIMIT=200 run bash -c 'ulimit -n 256 && exec "$@"' - "${mpirun[@]}" -n 5 spawn_loop "$1" $mode
		expect "five parents spawn and merge $1 times, and $mode" status 0 out-has "nothing grew" err ""
	done
}

lopsided_endings() {
	local leavers handles
	for leavers in children parents; do
		for handles in keep free some disconnect; do
			run "${mpirun[@]}" -n 3 family leave $leavers $handles
			expect "the $leavers leave first ($handles)" status 0 out ok err ""
		done
	done
}

# growth SIZE COMMUNICATORS
growth() {
	LIMIT=200 run "${mpirun[@]}" -n 1 family grow "$1"
	expect "one process grows to $1" status 0 out "$1 talked"
	run "${mpirun[@]}" -n 10 family tree 1
	expect "ten ranks spawn at once" status 0 out "30 processes"
	run "${mpirun[@]}" -n 1 family tree 3
	expect "children spawn children" status 0 out "15 processes"
	run "${mpirun[@]}" -n 1 family cousins
	expect "two broods meet through their parent" status 0 out "6 talked"
	run "${mpirun[@]}" -n 2 family several
	expect "two programs are spawned as one job" status 0 \
		sorted $'0: program 0, first\n1: program 1, b c\n2: program 1, b c'
	run "${mpirun[@]}" -n 1 family many "$2"
	expect "$2 communicators exist at once" status 0 out ok
}

failing_children() {
	run "${mpirun[@]}" -n 3 family bad ./absent
	expect "every parent hears of a missing program, and carries on" status 0 lines 3 \
		out-has MPI_ERR_SPAWN out-has ./absent out-has "No such file"
	run "${mpirun[@]}" -n 3 family bad sh -c 'exit 7'
	expect "and of a child that ends before MPI_Init" status 0 lines 3 out-has "status 7"
	run "${mpirun[@]}" -n 2 family crash fatal
	expect "a child's crash ends the run" status 137 out ""
	run "${mpirun[@]}" -n 2 family crash tolerated
	expect "unless its parents take errors" status 0 out outlived err-has SIGKILL
	run "${mpirun[@]}" -n 2 family crash disconnected
	expect "or it has disconnected" status 0 out outlived err-has SIGKILL
}

# beside COMMAND...: starts a server, whose output finish_server checks.
beside() {
	rm -f port go greeted published
	timeout "${LIMIT:-60}" "$@" >server.out 2>&1 &
	server=$!
}

# finish_server DESCRIPTION OUTPUT
finish_server() {
	touch go
	wait "$server"
	is "$1" "$?:$(<server.out)" "0:$2"
}

failing_ports() {
	beside "${mpirun[@]}" -n 2 ports serve 3
	run "${other[@]}" -n 2 ports call 0.2
	expect "a connect gives up at its timeout" status 0 lines 2 out-has MPI_ERR_PORT out-has timeout
	local size clients=()
	for size in 1 2 3; do
		timeout "${LIMIT:-60}" "${other[@]}" -n $size ports call >client$size.out &
		clients+=($!)
	done
	sleep 0.2
	finish_server "clients that come before the accept queue" served
	wait "${clients[@]}"
	is "and all get in" "$(cat client?.out | grep -c connected)" 6

	LIMIT=20 run "${other[@]}" -n 2 ports call
	expect "a stale port is an error" status 0 lines 2 out-has "owner has gone"
	sed -i 's/.\{3\}$//' port
	run "${other[@]}" -n 2 ports call
	expect "so is a damaged one" status 0 lines 2 out-has damaged

	beside "${mpirun[@]}" -n 1 ports shut
	LIMIT=20 run "${other[@]}" -n 1 ports call
	expect "so is a closed one, though its owner is computing" status 0 out-has "is closed"
	finish_server "and its owner is none the worse" ""

	local state
	for state in connected disconnected; do
		beside "${mpirun[@]}" -n 3 ports survive $state
		run "${other[@]}" -n 2 ports die $state
		finish_server "a server outlives a killed client that was $state" survived
	done
}

# every_case TRANSPORT: all of the above, at full size unless the build is sanitized.
every_case() {
	local sizes a b c
	spawn_loops "$(scaled 1000 30)"
	for sizes in "1 1 1" "3 3 3" "7 7 7" "15 15 15" "4 4 16"; do
		read -r a b c <<<"$sizes"
		three_jobs_join "$a" "$b" "$c" "$1"
	done
	lopsided_endings
	growth "$(scaled 64 16)" "$(scaled 100000 20000)"
	failing_children
	failing_ports
}
