#!/bin/bash
# Binding, on this machine's CPUs and on a made-up machine of two packages with SMT.
# shellcheck disable=SC2016 # the dollar is for awk
. "$(dirname "$0")/lib/tap.sh"

# bound OPTION...: each rank's CPUs on 2 packages of 2 caches of 2 cores of 2 threads, in order of rank.
bound() {
	HWLOC_SYNTHETIC='package:2 [numa] l3:2 core:2 pu:2' run mpirun --report-bindings "$@" true </dev/null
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
	-n 2 --bind-to board|any any
	-n 4 --map-by l3cache --bind-to L3|0-3 4-7 8-11 12-15
	-n 5 --map-by l3cache --bind-to core|0-1 4-5 8-9 12-13 2-3
	--map-by ppr:1:l3cache:PE=1|0-1 4-5 8-9 12-13
	-n 2 --cpus-per-proc 2 --map-by socket|0-3 8-11
	-n 4 --map-by socket --rank-by core --bind-to core|0-1 2-3 8-9 10-11
	--map-by ppr:2:socket --rank-by socket --bind-to core|0-1 8-9 2-3 10-11
	-n 6 --map-by core --rank-by socket --bind-to core|0-1 8-9 2-3 10-11 4-5 6-7
	-n 4 --map-by package --rank-by fill --bind-to package|0-7 0-7 8-15 8-15
	-n 1 --cpu-set 1 --bind-to core|2-3
	-n 2 --cpu-set 1,4-5|2-3,8-11 2-3,8-11
	--cpu-list 6,1 --bind-to cpu-list:ordered|12-13 2-3
	-n 2 --map-by pe-list=5,3:ordered:hwtcpus|5 3
	-n 3 --cpu-list 1 --bind-to core|2-3 2-3 2-3
	-n 3 --map-by slot:PE=3 --bind-to core:overload-allowed|0-5 6-11 0-1,12-15
	-H localhost:1 -n 2 --oversubscribe --bind-to core:overload-allowed|0-1 2-3
	-n 3 -bind-to user:1,0+4|1 0,4 1
	-n 3 -bind-to rr|0 1 2
	-n 3 -bind-to core:3|0-5 6-11 12-15
	-n 2 -bind-to hwthread:3|0-2 3-5
	-n 3 -bind-to core -map-by core:2|0-1 4-5 8-9
	-n 3 -bind-to core:2 -map-by socket|0-3 8-11 4-7
	-n 3 -bind-to hwthread:4 -map-by socket|0-3 8-11 4-7
	-n 4 --rank-by socket --bind-to core|0-1 8-9 2-3 10-11
END
printf '%s\n' 'rank 1=localhost slot=1:0,3' 'rank 0=+n0 slot=2-3' 'rank 2=localhost slot=*' >ranks
is "a rankfile counts cores" "$(bound -rf ranks)" "4-7 8-9,14-15 0-15"
is "or threads" "$(bound -rf ranks --use-hwthread-cpus)" "2-3 8,11 0-15"
is "or has the system's numbers" "$(bound -rf ranks -n 1 --mca rmaps_rank_file_physical 1)" "2-3"
while IFS='|' read -r lines options complaint; do
	tr / '\n' <<<"$lines" >ranks
	# shellcheck disable=SC2086
	HWLOC_SYNTHETIC='package:2 core:4 pu:2' run mpirun $options true </dev/null
	expect "$options $lines is refused" status 1 err-lines 1 err-has "$complaint"
done <<-'END'
	|--cpu-list 8|there is no core 8 among the 8
	|--cpu-list 3-1|is not a list of cores
	|-n 3 --cpu-list 0,1 --bind-to cpu-list:ordered|3 ranks do not fit on the ordered list 0,1
	|--bind-to cpu-list:ordered|needs a list of cores
	|-n 1 -bind-to user:16|cannot bind to CPU 16: only 0-15
	|--rank-by rack|"rack" is not slot, node
	|--map-by rankfile|give it with --rankfile
	rank 0=localhost slot=2:0|-rf ranks|there is no package 2 among the 2
	rank 0=localhost slot=1:4|-rf ranks|rank 0 slot=1:4, but there is no core 4
	rank 0=localhost slot=a|-rf ranks|ranks:1: slot=a is not like
	rank 0=localhost slot=0/rank 0=localhost slot=1|-rf ranks|rank 0 has two lines
	rank 0=localhost slot=0/rank 2=localhost slot=1|-rf ranks|rank 1 has no line
	localhost slots=2|-rf ranks|is not like: rank 0=
	rank 0=localhost slot=0|-rf ranks --map-by node|cannot be combined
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

run no_binding mpirun -n 2 --report-bindings fate
expect "where the system refuses to bind, ranks run unbound" status 0 lines 2 err-has "rank 1 is not bound"
run no_binding mpirun -n 1 --bind-to core true
expect "unless binding was asked for" status 1 err-lines 1 err-has "cannot bind ranks: Operation not permitted"
run no_binding mpirun -n 1 --bind-to core:if-supported true
expect "and not only if it is supported" status 0 err ""

done_testing
