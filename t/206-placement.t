#!/bin/bash
# Which host gets each rank, in Open MPI's order and in Hydra's, by rankfile and in sequence.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
in_lab cluster-lab 3

# Every node has two packages of two cores, as far as its daemon knows.
printf '#!/bin/sh\nexec lab-rsh "$1" "export HWLOC_SYNTHETIC=\\"package:2 l3:2 core:1 pu:1\\"; $2"\n' |
	install /dev/stdin four-cores
export SKIFF_AGENT=$SCRATCH/four-cores
printf '#!/bin/sh\necho $PMI_RANK $(hostname)\n' | install /dev/stdin P
printf 'node%s\n' '1 slots=2' '2 slots=2' >two
printf 'node%s\n' 1 2 3 >bare
printf 'node%s\n' '1 slots=0' '2 slots=2' >closed
printf 'node%s\n' 1:2:eth0 2:1:eth0 >hydra
printf 'node%s\n' 2 1 2 >turns
printf '%s\n' '+n2 slots=2' +e:1 >relative
printf '%s\n' 'rank 0=node2 slot=1' 'rank 2=node2 slot=0:0;1:1' 'rank 1=node1 slot=1:*' >ranks
printf '%s\n' 'rank 0=+n2 slot=0' 'rank 1=+n0 slot=0' >relative-ranks

while IFS='|' read -r words hosts; do
	# shellcheck disable=SC2086
	run env $words ./P </dev/null
	is "$words" "$status: $(places | tr -d 'node')" "0: $hosts"
done <<-'END'
	mpirun -hostfile closed -n 2|2 2
	mpirun -f hydra -n 3|1 1 2
	mpirun -machinefile hydra -n 7|1 1 2 1 1 2 1
	mpirun -hosts node1:2,node2:2 -n 6|1 1 2 2 1 1
	mpirun -H node1:2,node2:2 -n 6|1 1 1 2 2 2
	mpirun -f two -n 6|1 1 1 2 2 2
	mpirun -hosts node1,node2 -n 4|1 1 2 2
	mpirun -hosts node1,node2 -ppn 2 -n 1 ./P : -n 3|1 1 2 2
	mpirun -hostfile bare -ppn 2 -n 3 ./P : -n 2 ./P : -n 2|1 1 2 2 3 3 1
	I_MPI_PERHOST=2 mpirun -hostfile bare -n 1 ./P : -n 3|1 1 2 2
	mpirun -hostfile bare -rr -n 4|1 2 3 1
	I_MPI_HYDRA_HOST_FILE=bare mpirun -ppn 1 -n 2|1 2
	mpirun -hostfile two -n 4 --map-by slot --rank-by node|1 2 1 2
	mpirun -hostfile two -n 3 --map-by node --rank-by slot|1 1 2
	mpirun -hostfile two -n 4 --prtemca rmaps_default_mapping_policy node|1 2 1 2
	mpirun -H node1:4,node2:4 -n 4 --map-by socket:span|1 1 2 2
	mpirun -H node1:4,node2:4 --map-by ppr:2:socket --rank-by socket:span|1 1 2 2 1 1 2 2
	mpirun -H node1:4,node2:4 --map-by ppr:1:l3cache|1 1 1 1 2 2 2 2
	mpirun -H node1:auto,node2|1 1 1 1 2
	mpirun -hostfile bare -H +n1,+e:1 ./P : -H +e|2 2 2 2 1 1 1 1 3 3 3 3
	mpirun --default-hostfile bare -hostfile relative -n 3 -byslot|3 3 1
	mpirun -n 3 -hostfile turns -mca rmaps seq|2 1 2
	mpirun -hostfile turns --map-by seq -n 1 ./P :|2 1 2
	mpirun -hostfile two --map-by seq:file=turns|2 1 2
	mpirun -H node3,node1,node3 --map-by seq|3 1 3
	mpirun --rankfile ranks|2 1 2
	mpirun -hostfile ranks -n 2 --map-by rankfile:file=ranks|2 1
	mpirun -hostfile bare -rf relative-ranks|3 1
END

run mpirun -rf ranks --report-bindings -n 1 true : -n 2 true
is "a rankfile binds" "$(sed -E 's/.*rank (.) .*CPUs? /\1=/' <<<"$err" | sort | xargs)" "0=1 1=2-3 2=0,3"
printf 'node%s\n' '1:2 binding=user:3,1' 2:2 '3:1 binding=socket' >bindings
run mpirun -f bindings -bind-to core --report-bindings true
is "a host may have its own binding" "$(sed -E 's/.*rank (.) .*CPUs? /\1=/' <<<"$err" | sort | xargs)" "0=3 1=1 2=0 3=1 4=0-1"
run mpirun -H node1 -rf ranks true
expect "its hosts must be among those that are given" status 1 err-has "ranks: node2 is not among the job's hosts"
run mpirun -n 4 -rf ranks true
expect "it needs a line for each rank" status 1 err-has "ranks has no place for rank 3"
run mpirun -n 4 -hostfile turns --map-by seq true
expect "and so does a sequence" status 1 err-has "no place for rank 3"
run mpirun -hostfile two -H +n2 true
expect "a relative name must exist" status 1 err-has "there is no +n2 among 2 hosts"
echo 'rank 0=absent slot=0' >dead
run mpirun --skip-dead-hosts -rf dead true
expect "a pinned rank's host cannot be skipped" status 1 err-has "rank 0 can only run on absent"
run mpirun -H node1:2,node2:2 -n 1 -rf ranks spawner 3
is "children go where slots are free" "$(sed -n 's/^child on \([^ ]*\).*/\1/p' <<<"$out" | sort | xargs)" "node1 node1 node2"

ok "nothing is left" eventually nothing_is_left
done_testing
