#!/bin/bash
# Other launchers' options: each works, has no effect, or is refused with advice.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"

ok "--help stays short" test "$(mpirun --help | wc -l)" -le 100

while IFS='|' read -r words advice; do
	# shellcheck disable=SC2086
	run mpirun $words touch ran </dev/null
	expect "$words is refused with advice" status 1 err-lines 1 err-has "$advice"
done <<-'END'
	--cartofile f|--cartofile: not supported (use --rankfile)
	--debug|put gdb before the program
	-membind interleave:0,1|put numactl before the program
	-gpus-per-proc 1|by MPI_LOCALRANKID
	--display topo|lstopo
	--display-topo node1|lstopo
	-genvnone -envall|give the other programs -envnone
	-bind-to gpu1|is not none, hwthread
	--map-by dist:span|is not slot, node
	--prepend-env PATH /bin|"PATH[:]"
END
run mpirun -n 2 --do-not-launch touch ran
expect "--do-not-launch says where ranks would go" status 0 err-has "ranks 0-1"
ok "and none of those ran the program" test ! -e ran

run mpirun --novm --tmpdir /x --pmixmca a b -demux poll -membind none -usize INFINITE -localhost x -n 1 echo ran
expect "options that cannot change the outcome are passed over" status 0 out ran err ""
run mpirun -H localhost:3 -n 1 --display allocation,map true
expect "--display" err-has "localhost has 3 slots" err-has "(3 slots): rank 0"
run mpirun -s none -n 1 cat <<<input
expect "Intel MPI's -s is not taken for a program to send" status 0 out ""
run mpirun --map-by ppr:1:node true : --map-by ppr:2:node true : --map-by ppr:2:node --oversubscribe true
expect "a later program's placement is said to be everyone's" status 0 err-lines 1 err-has "--map-by holds for all"
run mpirun -info
expect "-info" status 0 out-has "mpirun (Skiff)"

show=(sh -c 'echo "${A1-no} ${A2-no} ${B-no}"')
export A1=1 A2=2 B=b
run mpirun -n 1 -genvnone -x 'A*' "${show[@]}"
expect "-x takes a star" out "1 2 no"
run mpirun -n 1 --unset-env 'A*' --set-env B=c "${show[@]}"
expect "so does --unset-env" out "no no c"
run mpirun -n 1 -genvexcl A1,B "${show[@]}"
expect "-genvexcl" out "no 2 no"
run mpirun -n 1 --prepend-env 'A1[:]' x --append-env 'A2[,]' y --append-env 'A2[,]' z "${show[@]}"
expect "--prepend-env and --append-env" out "x:1 2,y,z b"
run mpirun -l -genv B g -n 1 -envnone "${show[@]}" : -n 1 "${show[@]}" : -n 1 -envlist A2 "${show[@]}"
expect "-envnone and -envlist are for one program" sorted $'[0] no no g\n[1] 1 2 g\n[2] no 2 g'
HYDRA_ENV=none run mpirun -n 1 -genvall "${show[@]}"
expect "-genvall overrules HYDRA_ENV" out "1 2 b"
printf -- '-x A1=t --mca btl_tcp_if_include eth3\nmca_base_env_list = A2=u;B=v\n' >tuning
run mpirun -n 1 -tune tuning sh -c 'echo $A1 $A2 $B $SKIFF_TCP_INCLUDE'
expect "-tune reads variables and parameters" out "t u v eth3" err ""

run mpirun -H localhost:3 -n 1 true a b : -n 2 sh -c 'echo $OMPI_COMM_WORLD_NODE_RANK $OMPI_WORLD_SIZE \
	$OMPI_WORLD_LOCAL_SIZE $OMPI_NUM_APP_CTX $OMPI_MCA_orte_app_num $OMPI_MCA_orte_num_nodes \
	"($OMPI_FIRST_RANKS) ($OMPI_APP_CTX_NUM_PROCS) $OMPI_COMMAND ($OMPI_ARGV)"'
expect "ranks get Open MPI's variables" \
	sorted $'1 3 3 2 1 1 (0 1) (1 2) true (a b)\n2 3 3 2 1 1 (0 1) (1 2) true (a b)'

done_testing
