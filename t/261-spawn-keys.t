#!/bin/bash
# The info keys of Open MPI and MPICH, and how many children a soft count gives.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
in_lab cluster-lab 3
export SKIFF_AGENT=lab-rsh
hosts_of_children() { sed -n 's/^child on node\([^ ]*\).*/\1/p' <<<"$out" | sort | xargs; }
three=(mpirun -n 1 -H "node1:4,node2:4,node3:4")

while IFS='|' read -r keys hosts; do
	read -ra words <<<"$keys"
	run "${three[@]}" spawner "${words[@]}" </dev/null
	is "$keys" "$(hosts_of_children)$err" "$hosts"
done <<'END'
3 map_by=node|1 2 3
3 PMIX_MAPBY=node|1 2 3
3 pernode=true|1 2 3
3 pernode=false arch=any file=none personality=ompi ompi_prefix=/usr ompi_stdin_target=none unknown=1|1 1 1
4 npernode=2|1 1 2 2
4 ppr=2:node mapper=ppr|1 1 2 2
2 hosts=node3|3 3
2 pmix.host=node2|2 2
2 map_by=node + 2|1 1 1 2
END
run "${three[@]}" spawner 4 npernode=2 rank_by=node display_map=1
expect "rank_by and display_map" err-has "job 2: node1 (4 slots): ranks 0,2" err-lacks "job 1"
HWLOC_SYNTHETIC='core:4 pu:1' run mpirun -n 1 --bind-to core --report-bindings spawner 1 bind_to=none
expect "bind_to" err-has "spawned rank 0 is not bound"
run mpirun -n 1 spawner 1 ompi_param=GREETING=hello mpi_initial_errhandler=mpi_errors_return
expect "ompi_param and mpi_initial_errhandler" out-has ": hello" out-has "errors return"

printf '#!/bin/sh\necho "$PMI_RANK $SKIFF_TCP_INCLUDE $(cat sent)"\n' >plain
chmod +x plain
mkdir elsewhere
echo data >elsewhere/sent
run "${three[@]}" spawner 2 program=./plain ompi_non_mpi=true map_by=node ompi_preload_files=elsewhere/sent \
	ompi_param=OMPI_MCA_btl_tcp_if_include=lo
expect "ompi_non_mpi, with files and MCA keys" status 0 err "" sorted $'spawned strangers\n0 lo data\n1 lo data'
run mpirun -n 1 spawner 1 program=./absent ompi_non_mpi=true + 2 program=fate ompi_non_mpi=true
expect "such a program must exist, and if it uses MPI it has no parent" status 0 \
	out-like "failed: .*absent" out-has "rank 1 of 2"

run mpirun -n 1 spawner 1 map_by=sideways + 1 mapper=seq + 1 map_by=seq + 1 ompi_stdin_target=0 + 1 env=novalue + 1
expect "a key that cannot be honoured fails its spawn alone, with advice" status 0 out-has "spawned 1" \
	out-like "failed: .*map_by: .*sideways" out-like "failed: .*mapper: .*use host and map_by" \
	out-like "failed: .*own programs" \
	out-like "failed: .*ompi_stdin_target: .*first job" out-like "failed: .*not KEY=VALUE"

echo "node1 slots=2 max_slots=4" >limited
while IFS='|' read -r options count; do
	read -ra words <<<"$options"
	HWLOC_SYNTHETIC='core:2 pu:1' run mpirun -n 1 "${words[@]}" spawner 5 soft=1:5 </dev/null
	notices=$(grep -c "asked for up to 5 processes and gets $count" <<<"$err")
	is "soft, under \"$options\"" "$(grep spawned <<<"$out"), $notices" "spawned $count, $((count < 5))"
done <<'END'
|5
-H node1|5
--nooversubscribe|1
-usize 4|3
-H node1:3|2
-H node1:3 -usize 5|4
-H node1:3 --oversubscribe|5
--hostfile limited --oversubscribe|3
END

ok "nothing is left" eventually nothing_is_left
done_testing
