#!/bin/bash
# MPI-IO where hosts share a file system, where they do not, and where it or a rank fails.
# Each host has a $TMPDIR of its own, and all see $SCRATCH.
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 3
export SKIFF_AGENT=lab-rsh
numbers=$(seq -w 0 9999 | cksum)

apart() { run mpirun -H node1:2,node2,node3 --wdir "$TMPDIR" "$@"; }
files_on() { lab-rsh "$1" "cd $TMPDIR && find . -maxdepth 1 -type f"; }

run mpirun -H node1:2,node2,node3 io_numbers write shared
expect "hosts that share a file all use it directly" status 0 out $'dddd\nok' err ""
is "and it is whole" "$(cksum <shared)" "$numbers"
run mpirun -H node1,node2,node3 io_views 40
expect "views agree with their model there" status 0 out ok

apart io_numbers write result
expect "hosts that do not see it are told where it is" status 0 out $'ddff\nok' err-lines 1 \
	err-has "2 of 4 ranks do not see result, so they read and write it on node1"
is "it is whole on rank 0's host" "$(lab-rsh node1 "cksum <$TMPDIR/result")" "$numbers"
is "and the others have nothing" "$(files_on node2)$(files_on node3)" ""

lab-rsh node2 "echo mine >$TMPDIR/result"
apart io_numbers write result
expect "another file of the same name is not taken for it" status 0 out $'ddff\nok'
is "nor touched" "$(lab-rsh node2 "cat $TMPDIR/result")" mine

# New file systems give the same inode number to the first file.
for node in node1 node2 node3; do
	lab-rsh $node "cd $TMPDIR && mkdir fixed && mount -t tmpfs fixed fixed &&
		seq -w 0 9999 | tr 0 $([ $node = node1 ] && echo 0 || echo x) >fixed/input &&
		touch -d 2001-02-03 fixed/input && mount -o remount,ro fixed"
done
apart io_numbers read fixed/input
expect "nor is a read-only file of the same size, time and inode" status 0 out $'ddff\nok'
apart io_failures open fixed/input
expect "which cannot be opened to write" status 0 out-has MPI_ERR_READ_ONLY

for program in io_calls io_datareps io_failures "io_views $(scaled 100 40)"; do
	# shellcheck disable=SC2086 # it may be two words
	apart $program
	expect "$program passes with nothing shared" status 0 out ok
done
run mpirun -H node1,node2 --wdir "$TMPDIR" io_threads
expect "so do threads" status 0 out ok
is "and all that they made is gone" "$(files_on node1) $(files_on node2) $(files_on node3)" "./result ./result "

lab-rsh node1 "mkdir $TMPDIR/small && mount -t tmpfs -o size=1m small $TMPDIR/small"
apart io_failures fill small/file
expect "a full disk fails every form on every rank" status 0 out-has MPI_ERR_NO_SPACE \
	out-like "on rank [01] of the file: cannot write small/file: No space left on device"

for victim in 0 3; do
	for how in collectives locking; do
		apart --keep-going io_failures die $victim $how
		expect "rank $victim's death amid $how hangs nobody" status failure out $'released\nreleased\nreleased'
	done
	apart io_failures die $victim leave
	expect "nor does its leaving with the file open" status 0 out $'released\nreleased\nreleased'
done

. "$ROOT/t/lib/sync.sh"
cp "$BUILD"/t/io_{numbers,failures} "$USER_HOME/bin"
project simulation 'echo old >result; mkdir -m 500 shut'
run as-user mpirun -n 3 io_failures open shut/file
expect "a missing permission is every rank's error" status 0 out-has MPI_ERR_ACCESS
run "${SYNC[@]}" -H node1,node2,node3 io_numbers write result
expect "under --sync one file comes home" status 0 out $'dff\nok' err-has "1 file"
is "and it is whole" "$(cksum <result) $(echo *)" "$numbers result shut"
done_testing
