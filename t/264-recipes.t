#!/bin/bash
# The commands of skiff-recipes(7). Python's are in python-pools.t.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
plain_build_only
need gdb

cat >hybrid.c <<'END'
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    printf("%d\n", omp_get_max_threads());
    return MPI_Finalize();
}
END
mpirun --cc -fopenmp hybrid.c -o hybrid
unset OMP_NUM_THREADS
run mpirun -N 1 ./hybrid
expect "OpenMP finds all the CPUs of a lone rank" status 0 out "$(nproc)"
run mpirun -N 1 --bind-to hwthread ./hybrid
expect "and no more than it is bound to" status 0 out 1

start nohup mpirun --report-pid job.pid -n 2 fate hang
eventually has_lines 2
kill -HUP "$(<job.pid)"
kill -QUIT "$(<job.pid)"
eventually has_lines 1 stderr
kill "$(<job.pid)"
finish
expect "under nohup a job outlives the hang-up, and obeys its pid" status 143 err-like "ranks? 0"

run mpirun --stdin 2 -n 2 fate : -n 1 gdb -q -nx fate : -n 1 fate <<<$'break main\nrun\ncontinue\nquit'
expect "a debugger on one rank takes its commands from stdin" status 0 out-has "Breakpoint 1, " \
	out-has "rank 2 of 4" out-has "exited normally"

done_testing
