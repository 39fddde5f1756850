#!/bin/bash
# mpif.h, mpi and mpi_f08, with gfortran and flang.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fortran.sh"

need gfortran flang-new-19
read -ra sanitize <<<"$SANITIZE"
mpirun --cc -c "$SOURCES/attributes.c"

for program in header.f module.f90 f08.f90 sections.f90; do
	works "gfortran: $program" $program mpirun --fc -O1 -Wall -Werror "${sanitize[@]}"
done

if [ -z "$SANITIZE" ]; then
	works "linked statically" header.f mpirun --fc -static
	for program in header.f module.f90 f08.f90 sections.f90; do
		works "flang: $program" $program mpirun --fc -fc=flang-new-19
	done
fi

cat >free.f90 <<'END'
include 'mpif.h'
call MPI_Init(i)
call MPI_Comm_free(MPI_COMM_WORLD, i)
end
END
mpirun --fc "${sanitize[@]}" free.f90 -o free
run ./free
expect "mpif.h suits free form, a program runs alone, and an error names its call" \
	status failure err-has "MPI_Comm_free"

cat >wrong.f90 <<'END'
use mpi
call MPI_Barrier(MPI_COMM_WORLD)
end
END
run mpirun --fc -c wrong.f90
expect "the module checks arguments" status 1 err-has ierror

done_testing
