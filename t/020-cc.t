#!/bin/bash
# Compiling with --cc and --cxx, and running the result.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
need c++
hello=$ROOT/bench/programs/hello.c
both=$'rank 0 of 2\nrank 1 of 2'

# The whole installation is a copy of the file, which may then go.
cp "$BUILD/mpirun" .
run ./mpirun --cc -O2 "$hello" -o dynamic
expect "--cc compiles and links" status 0 out "" err ""
rm mpirun
run ./dynamic
expect "the program runs alone, as one rank" status 0 out "rank 0 of 1"

run mpirun --cc -static -O2 "$hello" -o static
expect "-static links with no warning" status 0 err ""
run mpirun -n 2 ./static
expect "a static program runs under mpirun" status 0 sorted "$both"

run mpirun --cc -Werror -c "$hello"
expect "-c only compiles" status 0 err ""
run mpirun --cc hello.o
expect "and the object links" status 0 err ""
run mpirun --cc -v
expect "-v links nothing" status 0
for standard in c89 c17; do
	run mpirun --cc -std=$standard -Wall -Wextra -Werror -fsyntax-only -xc - <<<'#include <mpi.h>'
	expect "mpi.h is clean as $standard" status 0
done

cat >vector.cpp <<'END'
#include <iostream>
#include <mpi.h>
#include <vector>
int main()
{
    std::vector<int> ones(3, 1);
    MPI_Init(nullptr, nullptr);
    MPI_Allreduce(MPI_IN_PLACE, ones.data(), 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::cout << ones[2] << std::endl;
    return MPI_Finalize();
}
END
run mpirun --cxx -Wall -Werror vector.cpp -o vector
run mpirun -n 2 ./vector
expect "--cxx builds C++" status 0 out $'2\n2'

cat >own.c <<'END'
#include <mpi.h>
#include <stdlib.h>
int uv_run(void) { abort(); }
int map_get(void) { abort(); }
int main(void) { return MPI_Init(0, 0) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
END
for kind in -rdynamic -static; do
	run mpirun --cc $kind own.c -o own
	run mpirun -n 2 ./own
	expect "with $kind, a program's own names do not meet the library's" status 0
done

run mpirun --cc -show -O2 "a b.c"
expect "-show prints the command" status 0 out-like '^cc -I\S+ -O2 "a b.c" -L\S+ .*-lmpi_abi$'
run mpirun --cxx --showme:compile
expect "--showme:compile prints flags alone" status 0 out-like '^-I\S+/include$'
SKIFF_CC="echo gcc" run mpirun --cc -c x.c
expect "SKIFF_CC names the compiler" status 0 out-like '^gcc -I\S+ -c x.c$'
OMPI_CC=no-such-cc run mpirun --cc x.c
expect "a missing compiler is named" status 127 err-has "cannot run the compiler no-such-cc"

mkdir names
ln -s "$BUILD/mpirun" names/mpicc
ln -s mpicc names/cc
for name in mpicc.skiff x86_64-linux-gnu-mpicc mpiicx mpicxx-skiff mpiCC mpif90 mpiexec.skiff; do ln -s "$BUILD/mpirun" "names/$name"; done
is "a wrapper is known by part of its name" \
	"$(for name in mpicc.skiff x86_64-linux-gnu-mpicc mpiicx mpicxx-skiff mpiCC; do "names/$name" -show | cut -d ' ' -f 1; done | xargs)" \
	"cc cc cc c++ c++"
run names/mpiexec.skiff -n 2 ./static
expect "and so is the launcher" status 0 sorted "$both"
SKIFF_FC="echo fortran" run names/mpif90
expect "and the Fortran compiler" status 0 out-like "^fortran -I"
PATH=$PWD/names:$PATH run cc "$hello" -o masked
run ./masked
expect "a link called cc to the wrapper runs the real cc" status 0 out "rank 0 of 1"
for compiler in mpicc "env mpicc"; do
	OMPI_CC=$compiler MPICH_CC=$compiler PATH=$PWD/names:$PATH run mpicc -c "$hello"
	expect "the compiler \"$compiler\" is refused" status 1 err-lines 1 err-has "leads back to this wrapper"
done
SKIFF_CC="env SKIFF_CC=cc names/mpicc" run names/mpicc -c "$hello"
expect "but one that ends in a real compiler is not" status 0 err ""

run mpirun --cc missing.c
expect "the compiler's failure is passed on" status 1 err-has missing.c

rm -r "$XDG_DATA_HOME"
run mpirun -n 2 ./dynamic
expect "under mpirun, the library comes from mpirun" status 0 sorted "$both"

done_testing
