#!/bin/bash
# Traffic between all pairs of many ranks that Hydra or srun started, for an ordinary user.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/slurm.sh"
. "$ROOT/t/lib/user.sh"
need mpirun.mpich slurmctld slurmd munged
plain_build_only
in_lab cluster-lab 2
start_slurm
settle_user wide
LIMIT=150

# Hydra leaves its ranks many descriptors of its own, so only those that they open are counted.
run as-user mpirun.mpich -n 128 wide all-pairs
expect "all pairs of 128 ranks exchange messages under Hydra" status 0 err "" \
	out-has "128 exchanged over shm"
ok "and no rank opens more than 29 descriptors" test "${out##*opened: }" -le 29

# A task's hard limit would be slurmd's.
run as-user srun --mpi=pmi2 --overcommit -N 1 -n 128 "${USUAL_LIMITS[@]}" wide all-pairs
expect "and under srun" status 0 err "" out-has "128 exchanged over shm"
ok "and no rank opens more than 29 descriptors" test "${out##*opened: }" -le 29

run as-user srun --mpi=pmi2 --overcommit -N 2 -n 12 --distribution cyclic wide all-pairs
expect "also when it deals ranks to two hosts in turn" status 0 err "" out-has "12 exchanged over tcp"

done_testing
