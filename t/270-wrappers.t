#!/bin/bash
# Ranks under debuggers and other wrappers.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need gdb valgrind python3
plain_build_only

run mpirun -n 2 python3 -c 'import subprocess; subprocess.run(["fate"], close_fds=True, check=True)'
expect "under a wrapper that closes descriptors" status 0 lines 2 out-has "sum 1" err ""
run mpirun -n 2 sh -c 'setsid -w fate </dev/null >>window 2>&1'
is "in a session and a window of its own, as under xterm -e" "$status $(grep -c 'sum 1' window)" "0 2"
run mpirun -n 2 sh -c 'fate && fate'
expect "under a script that runs two programs in turn" status 0 lines 4 err ""
run mpirun -n 2 valgrind -q --error-exitcode=9 --leak-check=full fate
expect "under valgrind, which finds nothing" status 0 lines 2 err ""
run mpirun --dead-after 0.5 --launch-timeout 1 -n 1 fate : -n 1 \
	gdb -q -nx -batch -ex 'set breakpoint pending on' -ex 'break PMPI_Allreduce' -ex run -ex 'shell sleep 1' -ex continue fate
expect "at a breakpoint, which trips no time limit" status 0 out-has "Breakpoint 1," out-has "rank 1 of 2" err-lacks mpirun

start mpirun -n 2 timeout 100 fate hang 0
eventually has_lines 2
kill -TERM "$job"
finish
ok "and a wrapped program ends with its job" nothing_is_left

done_testing
