#!/bin/bash
# How ranks on one host meet: in the segment, or by handshake where there is none.
. "$(dirname "$0")/lib/tap.sh"

# A file of 2 MiB holds one pair's rings, but not a segment.
no_segment=(bash -c 'ulimit -f 2048 && exec "$@"' rank)

run mpirun -n 4 "${no_segment[@]}" traffic "${TEST_SEED:-1}"
expect "with no segment, each pair shares memory of its own" status 0 out "verified: shm shm shm"

run mpirun -n 2 traffic 2 10 : -n 2 "${no_segment[@]}" traffic 2 10
expect "ranks with and without it share a job" status 0 out "verified: shm shm shm"

run mpirun -n 3 bash -c 'ulimit -f 8 && exec traffic 3 4'
expect "with no room for either, they use their sockets" status 0 out "verified: tcp tcp"

for btl in shm tcp; do
	run mpirun -n 3 --btl $btl "${no_segment[@]}" strangers
	expect "$btl: noise, replays and idle calls neither get in nor disturb" status 0 out undisturbed
done

run mpirun -n "$(scaled 200 80)" --btl tcp strain star
expect "callers that know the key are not dropped, however many" status 0 out ok

run mpirun -n 40 leases
expect "large rings pass from idle receivers to busy ones" status 0 out ok

done_testing
