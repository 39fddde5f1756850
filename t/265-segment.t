#!/bin/bash
# The segment that a job's ranks on one host are given, by a daemon and under PMI-1.
# shellcheck disable=SC2016 # the rank's shell expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
need mpirun.mpich
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh
member=$BUILD/t/unit/segment

run mpirun -H node1:2,node2:2 --map-by node -n 3 "$member" attach
expect "a daemon's ranks are the members, and a lone one has none" status 0 sorted $'0: 0 2\n1: none\n2: 0 2'
run mpirun -n 1 "$member" attach 1=exited 2=handshake 3=handshake 4=handshake : \
	-n 1 "$member" attach : -n 1 "$member" ignore : -n 1 "$member" vanish : -n 1 sh -c "$member vanish"
expect "those that exit, do not attach or leave no card are marked" status 0 out-has "0: 0 1 2 3 4" err ""
run mpirun -n 1 sh -c "$member attach 1=exited; touch seen" : \
	-n 1 sh -c "$member attach; until [ -e seen ]; do sleep 0.02; done"
expect "a program has exited though its wrapper lives" status 0 lines 2
run mpirun -n 1 sh -c "$member attach 1=exited; $member attach 1=exited; $member attach 1=handshake" : \
	-n 1 sh -c "$member attach; $member attach"
expect "each round has its own, in which an ended rank takes no part" status 0 lines 5 out-lacks none err ""

count='ls -l /proc/$PPID/fd | grep -c memfd:skiff'
LIMIT=20 run mpirun -n 1 sh -c "$member attach; while $count >/dev/null; do sleep 0.02; done" : -n 1 "$member" attach
expect "the daemon lets go of it when all have left" status 0 sorted $'0: 0 1\n1: 0 1'
run mpirun -n 1 sh -c "for i in \$(seq 20); do $member attach; done; $count; touch ahead" : \
	-n 1 sh -c "until [ -e ahead ]; do sleep 0.02; done"
expect "and keeps only so many for a rank that lags" status 0 out-like '^16$' out-has "0: none"

hydra=(mpirun.mpich -launcher rsh -launcher-exec "$LAB/bin/lab-rsh")
run "${hydra[@]}" -hosts node1:2,node2:2 -n 5 "$member" attach
expect "under Hydra each host's lowest rank makes it" status 0 \
	sorted $'0: 0 1 4\n1: 0 1 4\n2: 2 3\n3: 2 3\n4: 0 1 4'
run mpirun.mpich -n 1 "$member" attach 1=exited 2=handshake : -n 1 "$member" attach : -n 1 "$member" ignore
expect "and the ranks mark the states" status 0 out-has "0: 0 1 2"
run mpirun.mpich -n 1 prlimit --fsize=0 "$member" attach : -n 1 "$member" attach
expect "if it makes none, they run without" status 0 sorted $'0: none\n1: none'
run mpirun.mpich -n 2 "$member" attach : -n 1 unshare --pid --fork --mount-proc "$member" attach
expect "as does a rank that cannot see the maker" status 0 sorted $'0: 0 1 2\n1: 0 1 2\n2: none'

done_testing
