#!/bin/bash
# Binding, on this machine's CPUs and on a made-up machine of two packages with SMT.
# shellcheck disable=SC2016 # the dollar is for awk
. "$(dirname "$0")/lib/tap.sh"

# bound OPTION...: each rank's CPUs on 2 packages of 4 cores of 2 threads, in order of rank.
bound() {
	HWLOC_SYNTHETIC='package:2 [numa] core:4 pu:2' run mpirun --report-bindings "$@" true </dev/null
	sed -E 's/.*CPUs? //; s/.*not bound/any/' <<<"$err" | xargs
}

while IFS='|' read -r options cpus; do
	# shellcheck disable=SC2086
	is "${options:-no option} gives $cpus" "$(bound $options)" "$cpus"
done <<-'END'
	-n 1|0-15
	-n 2|0-7 8-15
	-n 3|0-3 4-7 10-13
	|0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15
	-n 9|any any any any any any any any any
	-n 2 --bind-to none|any any
	-n 3 --bind-to core|0-1 2-3 4-5
	-n 3 --bind-to hwthread|0 2 4
	-n 3 --map-by hwthread --bind-to hwthread|0 1 2
	-n 4 --bind-to socket|0-7 0-7 8-15 8-15
	-n 2 --bind-to numa|0-7 8-15
	-n 2 --map-by core --bind-to package|0-7 0-7
	-n 4 --map-by socket|0-3 8-11 4-7 12-15
	-n 3 --map-by numa --bind-to core|0-1 8-9 2-3
	-n 2 --map-by slot:PE=3|0-5 6-11
	--map-by socket:PE=2|0-3 8-11 4-7 12-15
	--map-by ppr:1:socket|0-7 8-15
	--map-by ppr:2:socket --bind-to core|0-1 2-3 8-9 10-11
	--map-by ppr:1:numa:PE=2|0-3 8-11
	-npersocket 2 -n 3 --bind-to socket|0-7 0-7 8-15
	-n 2 --map-by slot:PE=3 --use-hwthread-cpus|0-2 3-5
	--map-by socket:PE=4:HWTCPUS|0-3 8-11 4-7 12-15
	-n 10 --bind-to hwthread|0 1 2 3 4 5 6 7 8 9
END
is "ranks beyond the stated slots are unbound" "$(bound -H localhost:1 -n 2 --oversubscribe)" "any any"

HWLOC_SYNTHETIC='package:2 core:4 pu:2' run mpirun -n 3 --map-by slot:PE=4 true
expect "PE that does not fit is an error" status 1 err-lines 1 err-has "3 ranks of PE=4 do not fit on 8 cores"
HWLOC_SYNTHETIC='package:2 core:4 pu:2(indexes=2*8:1*2)' run mpirun -n 2 --report-bindings true
expect "the report names packages, cores and the system's CPUs" \
	err-has "rank 1 is bound to package 1, cores 4-7, CPUs 4-7,12-15"

allowed=(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
run mpirun -n 1 --bind-to hwthread --report-bindings "${allowed[@]}"
is "a rank really runs where the report says" "$out" "${err##* }"
last=$("${allowed[@]}" | sed 's/.*[-,]//')
run taskset -c "$last" mpirun -n 1 --bind-to core "${allowed[@]}"
expect "binding keeps within the allowed CPUs" out "$last"
run taskset -c "$last" mpirun -n 4 --bind-to core fate
expect "and a job runs on a cpuset that is too small" status 0 lines 4

done_testing
