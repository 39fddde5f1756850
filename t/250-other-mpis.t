#!/bin/bash
# Other implementations' libraries under this mpirun, and Skiff's under their launchers.
. "$(dirname "$0")/lib/tap.sh"
need mpicc.mpich mpirun.mpich mpicc.openmpi mpirun.openmpi "$MPICH5/bin/mpicc"
plain_build_only
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
mpicc.mpich -D_GNU_SOURCE "$ROOT/t/programs/fate.c" -o with-mpich
mpicc.openmpi -D_GNU_SOURCE "$ROOT/t/programs/fate.c" -o with-openmpi

# Over TCP, MPICH 4.0 may hang in MPI_Finalize, under its own launcher too.
MPICH_CC=gcc "$MPICH5/bin/mpicc" -D_GNU_SOURCE "$ROOT/t/programs/fate.c" -Wl,-rpath,"$MPICH5/lib" -o with-mpich5
run mpirun --abi native -H node1:2,node2 -x UCX_TLS=tcp,self ./with-mpich5
expect "a program linked with MPICH runs across hosts" status 0 lines 3 out-has "rank 2 of 3 on node2: sum 3"
run mpirun --abi native -n 3 ./with-mpich
expect "and one linked with the system's, on one host" status 0 lines 3 out-has "sum 3"
run mpirun --abi native -n 2 ./with-mpich abort 1 42
expect "its MPI_Abort ends the job" status 42 err-like "^mpirun: rank 1 .*MPI_Abort"
run mpirun --abi native -n 2 ./with-mpich exit 1 0
expect "so does its leaving without MPI_Finalize" status 1 err-has "without calling MPI_Finalize"
run mpirun --abi native -n 2 ./with-openmpi
expect "Open MPI's own library fails in MPI_Init" status failure out-lacks "rank 0 of 1" err-has "Skiff_cannot_launch"

run mpirun.mpich -launcher rsh -launcher-exec "$LAB/bin/lab-rsh" -hosts node1:2,node2 -n 3 "$BUILD/t/fate"
expect "a Skiff program runs under Hydra" status 0 lines 3 out-has "rank 2 of 3 on node2: sum 3"
run mpirun.mpich -n 2 fate abort 1 42
expect "where MPI_Abort works too" status 42
run mpirun.mpich -n 2 fate late
expect "and MPI works in a handler that exit runs" status 0 lines 4 out-has "2 finalize at exit" err ""
run mpirun.openmpi --oversubscribe -n 2 fate
expect "under Open MPI's launcher, it says what to do" status failure out "" err-has "mpirun"

done_testing
