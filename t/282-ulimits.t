#!/bin/bash
# Closed standard descriptors and low limits get a right run or a message.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/user.sh"
need python3
plain_build_only
in_lab cluster-lab 1
settle_user fate family unit/segment

closed='<&- >&- 2>&-'
for command in "mpirun -n 2 fate" "fate" "family tree 1" "mpirun -n 2 sh -c 'exec fate $closed'"; do
	run sh -c "exec $command $closed"
	expect "with all three closed, $command runs" status 0
done

# Processes are counted by user, so this one has no others.
user=$((50000 + RANDOM % 10000))
chown -R $user .
limited=(setpriv --reuid "$user" --regid "$user" --clear-groups env -u XDG_CACHE_HOME HOME="$PWD"
	LD_LIBRARY_PATH="$PWD/lib" prlimit)

# sweep DESCRIPTION OPTION VALUES OUTPUT COMMAND...: the first value is too low, and the last enough.
sweep() {
	local value outcomes=()
	for value in $3; do
		LIMIT=20 run unshare --pid --fork --kill-child --mount-proc bash -c '"$@"; exit' - \
			"${limited[@]}" "$2=$value" "${@:5}"
		if holds status 0 && holds out-has "$4"; then
			outcomes+=(ran)
		elif holds status failure && holds err-has ulimit; then
			outcomes+=(explained)
		else
			outcomes+=("at $value: status $status, $err;")
		fi
	done
	is "$1" "$(printf '%s\n' "${outcomes[@]}" | sort -u | paste -sd ' ')" "explained ran"
}
sweep "mpirun runs under a limit on processes, or names it" --nproc "1 2 3 4 5 6 7 8 12" "sum 1" mpirun -n 2 fate
sweep "so does a lone program that spawns" --nproc "1 3 4 5 6 7 8 16" "3 processes" family tree 1

run "${limited[@]}" --as=$((24 << 20)) mpirun -n 2 fate
expect "a job runs in 24 MiB of address space" status 0 lines 2
# The descriptors that a user may have in flight are counted against the sender's limit.
hoard='import socket, subprocess, sys
ends = socket.socketpair()
socket.send_fds(ends[0], [b"x"], [0] * 200)
sys.exit(subprocess.call(sys.argv[1:]))'
run "${limited[@]}" --nofile=1024 python3 -c "$hoard" prlimit --nofile=100 mpirun -n 2 segment attach
expect "ranks that cannot be passed a segment run without" status 0 sorted $'0: none\n1: none'
rm -rf .cache
run "${limited[@]}" --fsize=2000 mpirun -n 2 fate
expect "and with files too small for a library or a segment" status 0 lines 2 err-has "File too large"
run "${limited[@]}" --fsize=2000 mpirun -n 1 seq 100000
expect "output past that limit is an error" status 1 err-has "cannot write the ranks' output: File too large"
run "${limited[@]}" --fsize=2000 mpirun --install small
expect "as is an installation" status 1 err-has "File too large"
rm -rf "/tmp/skiff-$user"

done_testing
