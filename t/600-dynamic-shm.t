#!/bin/bash
# Dynamic processes on one host, over shared memory.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"

mpirun=(mpirun --oversubscribe)
other=("${mpirun[@]}")

spawn_loops "$([ -z "$SANITIZE" ] && echo 1000 || echo 30)"
for sizes in "1 1 1" "3 3 3" "7 7 7" "15 15 15" "4 4 16"; do
	read -r a b c <<<"$sizes"
	three_jobs_join "$a" "$b" "$c" shm
done
lopsided_endings
growth 64 100000
failing_children
failing_ports

done_testing
