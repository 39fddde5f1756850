#!/bin/bash
# Every predefined type is one of its own, on both faces, and those of 16 bits can be reduced.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 2 type_halves
expect "half-precision numbers reduce as IEEE 754 says" status 0 out ok err ""

# Writes a program that prints each type of a header which has another's name, or which comes back
# from the library as another.
list_aliases() {
	cat <<-'END'
		#include <mpi.h>
		#include <stdio.h>
		#include <string.h>
		static void look(MPI_Datatype type, const char *name) {
		    char own[MPI_MAX_OBJECT_NAME];
		    int length;
		    MPI_Datatype copy, back;
		    MPI_Type_get_name(type, own, &length);
		    MPI_Type_dup(type, &copy);
		    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &back);
		    if (back != type || strcmp(own, name))
		        puts(name);
		}
		int main(void) {
		    MPI_Init(NULL, NULL);
	END
	sed -nE '/NULL|MPI_[LU]B /d; s/^#define (\w+) +\(\(MPI_Datatype\)0x.*/look(\1, "\1");/p' "$1"
	echo 'return MPI_Finalize(); }'
}

list_aliases "$BUILD/include/mpi.h" >ours.c
# shellcheck disable=SC2086 # the flags are words
mpirun --cc $SANITIZE ours.c -o ours
run mpirun -n 1 ./ours
expect "only the standard's two synonyms share a type" status 0 sorted $'MPI_LONG_LONG\nMPI_C_FLOAT_COMPLEX'

if [ -z "$SANITIZE" ]; then
	need "$MPICH5/include/mpi.h"
	for_mpich() {
		gcc -w -O1 -I"$ROOT/t" -I"$MPICH5/include" "$1" -o theirs -L"$MPICH5/lib" \
			-Wl,-rpath-link,"$MPICH5/lib" -lmpi -lm
		run mpirun -n 1 ./theirs
	}

	list_aliases "$MPICH5/include/mpi.h" >theirs.c
	for_mpich theirs.c
	expect "and so in MPICH's header" status 0 out MPI_C_FLOAT_COMPLEX

	for_mpich "$ROOT/t/programs/type_halves.c"
	expect "whose float16 and bfloat16 reduce too" status 0 out ok err ""
fi

done_testing
