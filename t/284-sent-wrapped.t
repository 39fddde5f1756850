#!/bin/bash
# A program is sent when it follows a wrapper.
# shellcheck disable=SC2016 # the scripts expand their own variables
. "$(dirname "$0")/lib/tap.sh"
need gdb valgrind
plain_build_only
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh

# Each host has a $TMPDIR of its own.
mkdir "$TMPDIR/private"
cd "$TMPDIR/private" || exit
cp "$BUILD/t/fate" .
script() { printf '#!/bin/sh\n%s\n' "$2" | install /dev/stdin "$1"; }
script words 'echo "${X:-}" "$@"'
script bind 'X=bound exec "$@"'

run mpirun -H head,node1,node2 env X=1 ./fate
expect "env" status 0 lines 3 out-has "rank 2 of 3 on node2" err ""
run mpirun -H node1 gdb -q -nx -batch -ex run --args ./fate : -H node2 valgrind -q --tool=none ./fate
expect "gdb and valgrind" status 0 out-has "rank 0 of 2 on node1" out-has "rank 1 of 2 on node2"
run mpirun -H node1 timeout -s INT 50 /usr/bin/env X=/bin/sh nice -n 1 ./words ./missing -x ./fate
expect "several in a row, and the program's own arguments stay" status 0 out "/bin/sh ./missing -x ./fate" err ""
run mpirun -H node1 ./bind ./words a
expect "a script of the user's, and what it wraps" status 0 out "bound a" err ""

run mpirun -H node1 test -x ./fate
expect "another command means the host's file" status 1
run mpirun -H node1 env X=1 test -x ./fate
expect "behind a wrapper too" status 1

script "$TMPDIR/tool" 'echo head'
printf '#!/bin/sh\necho node\n' | lab-rsh node2 "install /dev/stdin $TMPDIR/tool"
run mpirun -l -H node1,node2 env "$TMPDIR/tool"
expect "a host's different file runs, with a notice" sorted $'[0] head\n[1] node' err-lines 1 err-has "node2: using its own"
run mpirun -H node2 --preload-binary env "$TMPDIR/tool"
expect "unless it is to be sent" out head err ""
script parent 'readlink /proc/$PPID/exe'
run mpirun -H node2 --preload-binary timeout 50 parent
expect "as a bare name then is, though the wrapper is not" status 0 out "$(realpath "$(command -v timeout)")"

done_testing
