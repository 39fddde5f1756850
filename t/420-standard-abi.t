#!/bin/bash
# Skiff's mpi.h and library are the standard ABI, as MPICH 5 has it too.
. "$(dirname "$0")/lib/tap.sh"
need "$MPICH5/include/mpi_abi.h"

exported() { nm -D --defined-only "$BUILD/lib/libmpi_abi.so.1" | grep -c " $1_"; }
is "the library has every function of MPI 5.0" "$(exported MPI)" 664
is "each has a PMPI twin" "$(exported PMPI)" 664

manual=$(<"$BUILD/man/skiff.7")
ok "the manual lists what is supported" grep -qF 'MPI_Put[_c]' <<<"${manual%ABSENT EXTENSIONS*}"
ok "and the extensions that are not" grep -qF MPIX_Stream_create <<<"${manual##*ABSENT EXTENSIONS}"

# Prints every constant of the table, as the header that the flags find has it.
constants() {
	{
		printf '#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n'
		awk -v column="$1" '/^MPI_/ && $column != "-" {
			printf "printf(\"%s %%d\\n\", (int)(long)%s);\n", $1, $1 }' \
			"$ROOT/src/mpi/api/table/constants.txt"
		echo '}'
	} | gcc "${@:2}" -x c - -o constants && ./constants
}

listed() {
	awk -v column="$1" '/^MPI_/ && $column != "-" { print $1, $column }' \
		"$ROOT/src/mpi/api/table/constants.txt" |
		while read -r name value; do echo "$name $((value << 32 >> 32))"; done
}

is "mpi.h has the table's constants" "$(constants 2 -I"$BUILD/include")" "$(listed 2)"
is "they are the standard ABI's" "$(constants 2 -DMPI_ABI -I"$MPICH5/include")" "$(listed 2)"
is "and the table's other column is MPICH's" "$(constants 3 -I"$MPICH5/include")" "$(listed 3)"

{
	echo '#include <mpi.h>'
	grep -E '^(int|double|MPI_Aint) P?MPI_' "$MPICH5/include/mpi_abi.h"
} >prototypes.c
ok "the prototypes agree" gcc -I"$BUILD/include" -fsyntax-only prototypes.c
ok "mpi.h is C89" gcc -std=c89 -pedantic -Wall -Wextra -Werror -fsyntax-only "$BUILD/include/mpi.h"
ok "and C++" g++ -pedantic -Wall -Wextra -Werror -fsyntax-only -x c++ "$BUILD/include/mpi.h"

if [ -z "$SANITIZE" ]; then
	MPICH_CC=gcc "$MPICH5/bin/mpicc_abi" -w -I"$ROOT/t" "$ROOT/t/programs/api_objects.c" -o theirs
	run mpirun -n 4 ./theirs
	expect "a program from MPICH's mpicc_abi runs on Skiff's library" status 0 out ok

	run env LD_LIBRARY_PATH="$MPICH5/lib" ldd "$BUILD/t/api_threads"
	expect "the library path can choose MPICH's library" out-has "$MPICH5/lib/libmpi_abi.so.1"

	run "$MPICH5/bin/mpiexec" -n 2 env LD_LIBRARY_PATH="$MPICH5/lib" api_threads portable
	expect "a program from Skiff's wrapper runs on it" status 0 out ok
fi

done_testing
