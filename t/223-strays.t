#!/bin/bash
# A wrapper that clears the environment does not turn a job into many jobs of one.
. "$(dirname "$0")/lib/tap.sh"
need python3
fate=$BUILD/t/fate

run mpirun -n 3 env -i "$fate"
expect "env -i fails the job, with one line" status 1 out "" err-lines 1 err-has "env -i has removed SKIFF_DAEMON"
run mpirun -n 2 python3 -c "import subprocess; subprocess.run(['sh', '-c', '$fate; true'], env={})"
expect "also further down, with descriptors closed and the status dropped" status 1 out "" err-has "cannot join its job"
# shellcheck disable=SC2016 # the rank expands it
run mpirun -n 2 sh -c 'env -i SKIFF_DAEMON=$SKIFF_DAEMON SKIFF_NAME=$SKIFF_NAME "$0"' "$fate"
expect "passing the two on is enough" status 0 out-has "rank 1 of 2" err ""
run mpirun -n 2 env -i SKIFF_DAEMON= "$fate"
expect "and an empty one asks to run alone" status 0 lines 2 out-lacks "of 2" err ""
run mpirun -n 1 env -i "$fate"
expect "a job of one has nothing to lose" status 0 lines 1 err ""

# shellcheck disable=SC2086 # it is several words
mpirun --cc $SANITIZE -xc - -o parent <<<'#include <mpi.h>
	#include <stdlib.h>
	int main(int argc, char **argv) { MPI_Init(0, 0); return system(argv[1]) || MPI_Finalize(); }'
run mpirun -n 2 ./parent "env -i $fate"
expect "what a live rank starts in that way runs alone" status 0 lines 2 out-lacks "of 2" err ""

done_testing
