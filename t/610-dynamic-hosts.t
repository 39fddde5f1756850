#!/bin/bash
# Dynamic processes across hosts.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"
plain_build_only
in_lab cluster-lab 8

mpirun=(mpirun --oversubscribe --agent lab-rsh -H "node1,node2,node3,node4,node5,node6")
other=(mpirun --oversubscribe --agent lab-rsh -H "node7,node8" --map-by node)

spawn_loops 1000
three_jobs_join 3 3 3 shm
three_jobs_join 7 6 7 tcp
three_jobs_join 15 15 16 tcp
lopsided_endings
growth 64 100000
failing_children
failing_ports

export SKIFF_NAMES=$SCRATCH/names
beside "${mpirun[@]}" -n 1 ports publish ocean
eventually test -e published
run "${other[@]}" -n 1 ports look-up ocean
expect "a name published on one host is found from another" status 0 out connected
finish_server "and its publisher is reached" ""

{ eventually test -e waiting && silence node8; } &
LIMIT=20 run mpirun --agent lab-rsh --dead-after 1 -H node7,node8 -n 1 family stranded node8
wait $!
expect "a parent outlives a child whose host falls silent" status 0 \
	out-has "on node8 was lost with its host" err-has "lost node8"

done_testing
