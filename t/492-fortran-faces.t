#!/bin/bash
# Fortran programs that were built for MPICH and Open MPI.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fortran.sh"

plain_build_only
need mpifort.mpich mpifort.openmpi

for mpi in mpich openmpi; do
	"mpicc.$mpi" -c "$SOURCES/attributes.c"
	for program in header.f module.f90 f08.f90; do
		works "$mpi: $program" $program "mpifort.$mpi" -w
	done
	works "$mpi: at a fixed address" f08.f90 "mpifort.$mpi" -fno-pie -no-pie
	[ $mpi != mpich ] || works "$mpi: sections.f90" sections.f90 "mpifort.$mpi"
done

done_testing
