#!/bin/bash
# Python's pools of workers: mpi4py's, which spawns, and multiprocessing's, which does not.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
need "$MPICH5/bin/python"
export HWLOC_SYNTHETIC='core:2 pu:1'
python=("$MPICH5/bin/python")

cat >futures.py <<'END'
import sys
from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor(*map(int, sys.argv[1:])) as pool:
        print(pool.num_workers, sum(pool.map(abs, range(-4, 0))))
END
run mpirun -n 1 "${python[@]}" futures.py 3
expect "a pool of three has three workers on two cores" status 0 out "3 10" err ""
run mpirun -n 1 -usize 4 "${python[@]}" futures.py
expect "and a pool of no given size fills the universe" status 0 out "3 10" err ""

cat >pool.py <<'END'
import multiprocessing, sys
from mpi4py import MPI

def size(_):
    return MPI.COMM_WORLD.Get_size()

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        sizes = pool.map(size, range(2))
    sys.stdout.write(f"{sizes} {MPI.COMM_WORLD.allreduce(1)}\n")
END
for method in spawn forkserver; do
	run mpirun -n 2 "${python[@]}" pool.py $method
	expect "workers that start by $method are jobs of one, with one notice" \
		status 0 out $'[1, 1] 2\n[1, 1] 2' err-lines 1 err-has "a job of one"
done
run mpirun -n 2 "${python[@]}" pool.py fork
expect "forked ones call no MPI_Init, and do the job no harm" status 0 out $'[2, 2] 2\n[2, 2] 2' err ""

run mpirun -n 2 "${python[@]}" -c 'import subprocess
from mpi4py import MPI
subprocess.run(["spawner", "1"], check=True)
MPI.COMM_WORLD.Barrier()'
expect "such a job of one may spawn" status 0 lines 4 err-lines 1

done_testing
