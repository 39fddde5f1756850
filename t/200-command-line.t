#!/bin/bash
# Options, variables, folders and several programs, on one host.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"

for count in '-n 3' '-np 3' '--np=3' '-c 3' '-N 3' '-ppn 3' '-H localhost:3' '-hosts localhost,localhost:2'; do
	# shellcheck disable=SC2086
	run mpirun $count echo hello
	expect "$count starts three ranks" status 0 lines 3 err ""
done
HWLOC_SYNTHETIC='core:5 pu:2' run mpirun echo hello
expect "with no count there is a rank for each core" lines 5
run mpirun -n 1 echo -n 5 --help
expect "parsing stops at the program" out "5 --help"

run mpirun --hostfiel hosts true
expect "an unknown option gets a suggestion" status 1 out "" err-lines 1 err-has "did you mean --hostfile?"
run mpirun --frobnicate true
expect "only if one is near" status 1 err-lines 1 err-has "unknown option --frobnicate" err-lacks "did you mean"
while IFS='|' read -r words complaint; do
	# shellcheck disable=SC2086
	run mpirun $words </dev/null
	expect "mpirun $words is refused" status 1 out "" err-lines 1 err-has "$complaint"
done <<-'END'
	-n 2|no program to run
	-n|-n needs a value
	-n 0 true|"0" is not a number from 1
	-n 2x true|"2x" is not a number from 1
	--nolocal=yes true|takes no value
	true :|a colon must stand between two programs
	--timeout soon true|not a number of seconds
	--map-by rack true|"rack" is not slot, node
	--bind-to rack true|"rack" is not none
	--btl shm,pigeon true|[^]shm,verbs,tcp
	--tcp-ports 90-80 true|FIRST-LAST
	--iface 10.0.0.0/33 true|NAME|CIDR
	--verbs-device mlx5_0:one true|DEVICE[:PORT[:GID]]
	-x SKIFF_VERBS_RING=maybe true|SKIFF_VERBS_RING
	-n 2 --stdin 2 true|the job has no rank 2
	--hostfile missing true|cannot read the hostfile missing: No such file
	-H -oProxyCommand=id true|is not a host name
	-H a;id true|is not a host name
	-H -x@a true|is not a user name
	--nolocal true|--nolocal rules out this one
	-H localhost:2 -n 3 --nooversubscribe true|not enough slots
	--preload-files missing true|missing: No such file
	--wdir /missing true|cannot run in /missing
END

run mpirun -H localhost:2 -n 3 true
expect "more ranks than stated slots get one notice" status 0 err-lines 1 err-has "2 slots for 3 ranks"
run mpirun -H localhost:2 -n 3 --map-by slot:OVERSUBSCRIBE true
expect "unless that was asked for" status 0 err ""
HWLOC_SYNTHETIC='core:2 pu:1' run mpirun -hosts localhost -ppn 2 --report-bindings true
expect "a bare name states no slots" err-lines 2 err-has "rank 1 is bound to core 1"
echo 'localhost slots=1 max_slots=2' >hosts
run mpirun --hostfile hosts -n 3 --oversubscribe true
expect "max_slots holds even then" status 1 err-has "max_slots allows 2"
printf 'localhost\n\nnode1 slots=two\n' >hosts
run mpirun --agent 'touch contacted' --hostfile hosts true
expect "a bad line is named" status 1 err-has 'hosts:3: slots must be a number'
ok "before any agent starts" test ! -e contacted

run mpirun --allow-run-as-root --prefix /opt --mca pml ob1 -mca a 1 -n 1 --mca b 2 true
expect "one notice lists the MCA keys that have no effect" status 0 err-lines 1 err-like ': a, b$'
run mpirun -n 1 --mca btl ^openib,uct --mca btl_tcp_if_include eth0 --mca btl_tcp_port_min_v4 5000 \
	--mca btl_tcp_port_range_v4 10 sh -c 'echo $SKIFF_BTL $SKIFF_TCP_INCLUDE $SKIFF_TCP_PORTS'
expect "MCA keys become settings" out "^self,openib eth0 5000-5009" err ""
echo 'localhost slots=5' >hosts
OMPI_MCA_orte_default_hostfile=hosts MPIEXEC_PORT_RANGE=70:80 MPIEXEC_UNIVERSE_SIZE=9 \
	run mpirun sh -c 'echo $SKIFF_TCP_PORTS $OMPI_UNIVERSE_SIZE'
expect "variables stand for options" lines 5 out-has "70:80 9"

run mpirun -n 2 -H localhost:7 sh -c 'echo $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE \
	$OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_LOCAL_SIZE $OMPI_UNIVERSE_SIZE \
	$PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS'
expect "ranks are told who they are" sorted $'0 2 0 2 7 0 2 0 2\n1 2 1 2 7 1 2 1 2'
show=(sh -c 'echo "${A-no} ${B-no} ${C-no}"')
export A=own B=own
run mpirun -n 1 -x B=x -genv C 'y z' "${show[@]}"
expect "they inherit variables, and options add more" out "own x y z"
run mpirun -n 1 -genvnone -x A -genv C=c "${show[@]}"
expect "-genvnone passes on only what is named" out "own no c"
run mpirun -n 1 -genvlist B,C "${show[@]}"
expect "so does -genvlist" out "no own no"

mkdir sub
run mpirun -l -n 1 -env C 1 "${show[@]}" : -n 2 -env A 2 "${show[@]}" : -n 1 -wdir sub pwd
expect "each program has its own options" \
	sorted "[0] own own 1"$'\n[1] 2 own no\n[2] 2 own no\n'"[3] $SCRATCH/sub"
printf '# two programs\r\n-n 1 echo "a  b"\r\n\r\n-n 2 echo c # and a comment' >programs
run mpirun -l --app programs
expect "--app reads them from a file" sorted $'[0] a  b\n[1] c\n[2] c'

printf '#!/bin/sh\necho found\n' >sub/tool
chmod +x sub/tool
run mpirun -n 1 --path sub tool : -n 1 -wd sub ./tool : -n 1 -wd sub tool
expect "a program is found by --path, or in the working folder" status 0 lines 3
run mpirun -n 3 no-such-program
expect "a missing one gives 127 and one line" status 127 err-lines 1 err-has "no-such-program: not found"
run mpirun -n 3 ./programs
expect "one that cannot be run gives 126" status 126 err-lines 1 err-has "Permission denied"

run mpirun -n 2 mpirun -n 3 fate
expect "a rank that runs mpirun starts a job of its own" status 0 lines 6 out-has "rank 2 of 3" err ""

run mpirun --version
expect "--version has the words that Horovod looks for" status 0 out-has "Open MPI"
in_help() { mpirun --help "$@" | sed -En 's/^  (-[^ ]+( -[^ ]+)*).*/\1/p' | tr ' ' '\n' | sed 's/^-*//' | sort; }
in_manual=$(grep '^\.It Fl' "$ROOT/man/mpirun.1" | grep -o 'Fl [^ ]*' | sed 's/^Fl -*//' | sort -u)
is "the manual has all the options of --help" "$(in_help | comm -23 - <(echo "$in_manual"))" ""
is "and none that mpirun lacks" "$(in_help all | comm -13 - <(echo "$in_manual"))" ""

done_testing
