#!/bin/bash
# Programs of another MPI, on a host where that is not installed.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
need "$MPICH5/lib/libmpi.so.12"
in_lab cluster-lab 1
export SKIFF_AGENT=lab-rsh

# Each host has a $TMPDIR of its own. This MPI has only what the programs name.
mkdir "$TMPDIR/mpi"
cc -shared -fPIC -xc - -Wl,-soname,libmpi.so.12 -o "$TMPDIR/mpi/libmpi.so.12" <<<'
	#include <string.h>
	int MPI_Get_library_version(char *version, int *size) { *size = strlen(strcpy(version, "Theirs")); return 0; }
	int MPI_Comm_rank(int comm, int *rank) { return *rank = 0; }
	int MPI_Allreduce(void *in, int *out) { *out = 1; return 0; }
	int MPI_Init(void) { return 0; }
	int MPI_Finalize(void) { return 0; }
	int MPIR_Secret(void) { return 0; }'
build() { cc -I"$MPICH5/include" "$ROOT/t/programs/whose.c" "${@:2}" "$TMPDIR/mpi/libmpi.so.12" -Wl,-rpath,"$TMPDIR/mpi" -o "$1"; }
build plain
build pries -xc - -xnone <<<'int MPIR_Secret(void); int use(void) { return MPIR_Secret(); }'

run mpirun -H head,node1:2 ./plain
expect "a program runs there" status 0 out "Skiff 3" err ""
# shellcheck disable=SC2016 # the rank expands it
printf '#!/bin/sh\n"$1" && IFS=: && for folder in $LD_LIBRARY_PATH; do ls "$folder"; done\n' | install /dev/stdin lists
run mpirun -H node1 --preload-binary ./lists ./plain
expect "and is sent without its MPI" status 0 out-has "Skiff 1" out-lacks libmpi.so.12 err ""
run mpirun -H node1:2 ./pries
expect "one that needs more than Skiff has gets one line" status 127 err-lines 1 \
	err-has "pries needs MPIR_Secret, which Skiff lacks, and this host lacks its own MPI"
run mpirun -H node1 --preload-binary ./lists ./pries
expect "or is sent with its MPI" status 0 out-has "Theirs 1" out-has libmpi.so.12 err-lines 1 err-has "stays on its own"
run mpirun -H node1 --preload-binary --abi native ./plain
expect "as any is under --abi native" status 0 out "Theirs 1" err ""

done_testing
