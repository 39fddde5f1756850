#!/bin/bash
# Splitting by hardware, on a made-up machine that each rank has mounted over sysfs.
. "$(dirname "$0")/lib/tap.sh"
((EUID == 0)) || skip_all "mounting needs root"
unshare --mount true || skip_all "namespaces are not allowed here"

put() { mkdir -p "system/${1%/*}" && echo "$2" >"system/$1"; }

# cpus_of CPU CORES: the CPUs in its group of so many cores. As on x86, core N is CPUs N and N + 16.
cpus_of() {
	local first=$(($1 % 16 - $1 % $2))
	echo "$first-$((first + $2 - 1)),$((first + 16))-$((first + $2 + 15))"
}

# cache CPU INDEX LEVEL TYPE CORES
cache() {
	put "cpu/cpu$1/cache/index$2/level" "$3"
	put "cpu/cpu$1/cache/index$2/type" "$4"
	put "cpu/cpu$1/cache/index$2/shared_cpu_list" "$(cpus_of "$1" "$5")"
}

# Two packages, of two NUMA nodes, of two L3 caches, of two cores, of two threads.
put cpu/online 0-31
put node/online 0-1,4-5
for node in 0:0 1:4 4:8 5:12; do put "node/node${node%:*}/cpulist" "$(cpus_of "${node#*:}" 4)"; done
for cpu in 0 1 2 4 8 16; do
	put cpu/cpu$cpu/topology/core_siblings_list "$(cpus_of $cpu 8)"
	put cpu/cpu$cpu/topology/thread_siblings_list $((cpu % 16)),$((cpu % 16 + 16))
	cache $cpu 0 1 Data 1
	cache $cpu 1 1 Instruction 16
	cache $cpu 2 3 Unified 2
done

launch=(mpirun --bind-to none)
program=comm_hardware

# split RANKS ARGUMENT...
split() {
	run "${launch[@]}" -n "$1" unshare --mount \
		sh -c 'mount --bind system /sys/devices/system && exec "$@"' sh "$program" "${@:2}"
}

# The ranks are on CPUs 0, 16, 1, 2, 4 and 8; on 0 and 4; and anywhere.
masks=1,10000,2,4,10,100,11,ffffffff
split 8 $masks hwloc://Package hwloc://NUMANode L3Cache l1cache hwloc://Core hwthread
expect "ranks come together by the one resource that each is confined to" status 0 out "\
643210 643210 643210 643210 643210 5 643210 -
3210 3210 3210 3210 4 5 - -
210 210 210 3 4 5 - -
10 10 2 3 4 5 - -
10 10 2 3 4 5 - -
0 1 2 3 4 5 - -"

split 3 $masks mpi_shared_memory hwloc://L2Cache nonsense pset=mpi://WORLD pset=mpi://SELF pset=x
expect "or by host or process set, but not by what the machine lacks" status 0 out "\
210 210 210
- - -
- - -
210 210 210
0 1 2
- - -"

split 8 $masks unguided
expect "unguided splits go down a level at a time, skipping those that divide nothing" status 0 \
	out "\
Package:012346NUMANode:0123L3Cache:012L1Cache:01PU:0- \
Package:012346NUMANode:0123L3Cache:012L1Cache:01PU:1- \
Package:012346NUMANode:0123L3Cache:012L1Cache:2- Package:012346NUMANode:0123L3Cache:3- \
Package:012346NUMANode:4- Package:5- Package:012346- -"

split 2 10001,11 info
expect "a rank is told which resources exist, and which confine it" status 0 out "\
+Machine+Package+NUMANode+L3Cache+L1Cache+Core-PU +Machine+Package-NUMANode-L3Cache-L1Cache-Core-PU"

rm -r system/*
split 2 1,3 info unguided
expect "with nothing in sysfs, there are still the host and its CPUs" status 0 \
	out $'+Machine+PU +Machine-PU\nPU:0- -'

run mpirun -n 1 --bind-to core comm_hardware real info
expect "a rank that mpirun binds to a real core is confined to it" status 0 \
	out-like '^\+Machine\+Package.*\+NUMANode.*\+Core'

[ -z "$SANITIZE" ] || done_testing
if [ -e "$MPICH5/include/mpi.h" ]; then
	gcc -w -D_GNU_SOURCE -I"$MPICH5/include" "$ROOT/t/programs/comm_hardware.c" -o for_mpich \
		-rdynamic -L"$MPICH5/lib" -Wl,-rpath-link,"$MPICH5/lib" -lmpi
	program=./for_mpich
	split 3 1,2,1 PU pset=mpi://SELF unguided
	expect "MPICH's numbers for the three types mean the same" status 0 \
		out $'20 1 20\n0 1 2\nPU:02- PU:1- PU:02-'
else
	skip "MPICH's numbers for the three types mean the same" "$MPICH5 is not installed"
fi
done_testing
