#!/bin/bash
# Programs that were built for Open MPI 4.1 and 5.0 run on Skiff's own library.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
need mpicc.openmpi mpicxx.openmpi "$OPENMPI5/include/mpi.h" "$MPICH5/include/mpi.h" NPopenmpi

declare -A home=([4]=$(mpicc.openmpi --showme:libdirs | cut -d ' ' -f 1) [5]=$OPENMPI5/lib)
declare -A headers=([4]=${home[4]}/../include [5]=$OPENMPI5/include)
ours=$BUILD/lib/libmpi.so.40

# build RELEASE SOURCE OUTPUT [FLAG...]: with no path to Open MPI's library, as on a node that lacks it.
build() {
	gcc -w -D_GNU_SOURCE -I"$ROOT/t" -I"${headers[$1]}" "$2" -o "$3" "${@:4}" \
		-L"${home[$1]}" -Wl,-rpath-link,"${home[$1]}" -lmpi -lm
}

functions() { nm -D --defined-only "$1" | awk '$3 ~ /^(P?MPIX?_[A-Z][a-z]|P?MPI_T_|OMPI_C_)/ { print $3 }' | sort; }
objects() { nm -DS --defined-only "$1" | awk '$4 ~ /^(ompi_|MPI_F|_ZN3MPI)/ && $3 ~ /[BDR]/ { print $4, $2 }' | sort; }
resized() { join <(objects "$1") <(objects "$2") | awk '$2 != $3 { print } END { if (NR < 50) print "few" }'; }

# The table's column, as NAME VALUE KIND, where the kind is that of a handle or "-".
column() {
	awk '/^\[/ { kind = /^\[(comm|datatype|errhandler|file|group|info|message|op|request|session|win)\]/ }
		/^MPI_/ && $4 != "-" { print $1, $4, kind ? substr($5, 5) : "-" }' \
		"$ROOT/src/mpi/api/table/constants.txt" | sed 's/Datatype$/Type/'
}

for release in 4 5; do
	theirs=${home[$release]}/libmpi.so
	is "the library has every function of Open MPI $release" \
		"$(comm -23 <(functions "$theirs") <(functions "$ours"))" ""
	is "and its objects have the same sizes" "$(resized "$theirs" "$ours")" ""

	# The header gives the constants, and the library at hand the handles' numbers, there and back.
	cpp -dD -I"${headers[$release]}" "${headers[$release]}/mpi.h" | grep -owE 'MPI_[A-Z0-9_]+' >names
	column | grep -wFf names >rows
	awk 'BEGIN { print "#include <mpi.h>\n#include <stdio.h>\nint main(void) { MPI_Init(0, 0);" }
		$3 == "-" { printf "printf(\"%s %%d\\n\", (int)(long)%s);\n", $1, $1 }
		$3 != "-" { printf "printf(\"%s %%d\\n\", MPI_%s_f2c(%s) == %s ? MPI_%s_c2f(%s) : -1);\n", $1, $3, $2, $1, $3, $1 }
		END { print "MPI_Finalize(); }" }' rows >constants.c
	build $release constants.c constants -no-pie -fno-pic
	run mpirun --abi openmpi -n 1 ./constants
	expect "the table has its constants, and handles work at small addresses" status 0 out "$(cut -d ' ' -f 1,2 rows)"
	is "the handles' numbers are those of its mpif.h" "$(awk '$3 != "-" { print $1 "=" $2 }' rows |
		grep -vxFf <(cat "${headers[$release]}"/mpif-*handles.h | grep -oE 'MPI_\w+=[0-9]+'))" ""

	build $release "$ROOT/t/programs/api_face.c" face$release
	run mpirun --abi openmpi -n 3 ./face$release
	expect "its buffers, sentinels, callbacks and extensions are respected" status 0 out ok err ""
done
is "only types that gfortran lacks went unchecked" "$(column | grep -vxFf rows | cut -d ' ' -f 1 | xargs)" \
	"MPI_REAL2 MPI_COMPLEX4 MPI_INTEGER16"

run mpirun -n 3 api_face
expect "those of Skiff's own ABI are too" status 0 out ok err ""

for program in coll_move comm_making partitioned rma_objects io_calls; do
	build 5 "$ROOT/t/programs/$program.c" $program
	run mpirun --abi openmpi -n 4 ./$program
	expect "$program passes when built for Open MPI" status 0 out ok err ""
done

gcc -w -D_GNU_SOURCE -I"$ROOT/t" -I"$MPICH5/include" "$ROOT/t/programs/coll_move.c" -o for-mpich \
	-L"$MPICH5/lib" -Wl,-rpath-link,"$MPICH5/lib" -lmpi -lm
run mpirun -n 1 ./coll_move : -n 1 ./for-mpich : -n 1 "$BUILD/t/coll_move" : -n 1 ./coll_move
expect "ranks of three faces share a job" status 0 out ok err ""

is "the C++ library's objects have Open MPI's sizes" \
	"$(resized "${home[4]}/libmpi_cxx.so" "$BUILD/lib/libmpi_cxx.so.40")" ""
mpicxx.openmpi -w -c "$ROOT/t/programs/api_bindings.cpp" -o bindings.o
mpicxx.openmpi bindings.o -o bindings
run mpirun --abi openmpi -n 2 ./bindings
expect "the C++ bindings work" status 0 out "digits 12, bytes 16, nulls 8" err ""
echo '{ local: _ZTV*; };' >hide.map
mpicxx.openmpi bindings.o -o hidden -Wl,--version-script,hide.map
run mpirun --abi openmpi -n 2 ./hidden
expect "a program that hides its virtual tables is told so" status 1 out "" err-has "hides its virtual tables"

run mpirun --abi openmpi -n 2 NPopenmpi -i -n 20 -u 1000000 -o netpipe.out
expect "Debian's NetPIPE finds its data intact" status 0 err-has "Integrity check passed" err-lacks failed

run mpirun --abi openmpi -n 2 /usr/bin/python3 "$ROOT/t/programs/api_mpi4py.py"
expect "Debian's mpi4py sends, reduces, spawns and opens pools" status 0 err "" \
	out $'children: Skiff Skiff\npool: 0 1 4 9\npool: 0 1 8 27'

done_testing
