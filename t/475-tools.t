#!/bin/bash
# MPI_T: the settings as control variables, and the profiler's counters as performance variables.
. "$(dirname "$0")/lib/tap.sh"

for btl in shm tcp; do
	run mpirun -n 3 --oversubscribe tools $btl
	expect "a tool chooses $btl and counts its traffic, and no profile is printed" \
		status 0 out ok err ""
done

run mpirun -n 2 --profile-json profile.json tools shm
expect "it counts the same under --profile" status 0 out ok err-has "profile of 2 ranks"
run cat profile.json
json "which sees all the calls, and none of the tool's" \
	'it["total"]["calls"]["MPI_Sendrecv"]["count"] == 2 * 4021 and
	not any(name.startswith("MPI_T_") for name in it["total"]["calls"])'

done_testing
