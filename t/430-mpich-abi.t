#!/bin/bash
# Programs that were built for MPICH run on Skiff's own library.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
need "$MPICH5/bin/python" NPmpich2 mpicxx.mpich

symbols() { nm -D --defined-only "$1" | awk '$3 ~ /^P?MPIX?_|^MPIR_Dup_fn$/ { print $3 }' | sort; }
is "the library has all that MPICH's exports" \
	"$(comm -23 <(symbols "$MPICH5/lib/libmpi.so.12") <(symbols "$BUILD/lib/libmpi.so.12"))" ""

# These have no path to MPICH's library, as on a node that lacks it. mpi4py, below, has one.
for program in api_messages api_objects api_errors api_sessions coll_reduce coll_move partitioned tools; do
	gcc -w -D_GNU_SOURCE -I"$ROOT/t" -I"$MPICH5/include" "$ROOT/t/programs/$program.c" -o $program \
		-L"$MPICH5/lib" -Wl,-rpath-link,"$MPICH5/lib" -lmpi -lm
	run mpirun -n 4 ./$program
	expect "$program passes when built for MPICH" status 0 out ok err ""
done

# MPICH's own C++ libraries, of 4.0 and of 5.0, call back in different ways.
mpicxx.mpich "$ROOT/t/programs/mpich_cxx.cpp" -o debian
g++ -I"$MPICH5/include" "$ROOT/t/programs/mpich_cxx.cpp" -o conda -L"$MPICH5/lib" -lmpicxx -lmpi \
	-Wl,--disable-new-dtags,-rpath,"$MPICH5/lib"
for program in debian conda; do
	run mpirun -n 2 ./$program
	expect "the C++ library from $program works on ours" status 0 err "" \
		out "Skiff: product 6, copies 2, deletions 4, handled 1 1 1, thrown 1"
done

run mpirun -n 1 "$MPICH5/bin/python" -c 'from mpi4py import MPI; print(MPI.Get_abi_version())'
expect "the face does not claim to be the standard ABI" status 0 out "(-1, -1)"

run mpirun -n 2 NPmpich2 -i -n 20 -u 1000000 -o netpipe.out
expect "Debian's NetPIPE finds its data intact" status 0 err-has "Integrity check passed" err-lacks failed

run mpirun -n 2 "$MPICH5/bin/python" "$ROOT/t/programs/api_mpi4py.py"
expect "mpi4py sends, reduces, spawns and opens pools" status 0 err "" \
	out $'children: Skiff Skiff\npool: 0 1 4 9\npool: 0 1 8 27'

done_testing
