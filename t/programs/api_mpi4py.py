"""Uses mpi4py as its users do: objects, NumPy buffers, Spawn, and pools one after another."""

import sys

import mpi4py
import numpy
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def child() -> None:
    parent = MPI.Comm.Get_parent()
    parent.gather(MPI.Get_library_version().split()[0], root=0)
    parent.Disconnect()


def main() -> None:
    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    heard = world.sendrecv({"from": rank}, dest=(rank + 1) % size)
    assert heard == {"from": (rank - 1) % size}

    numbers = numpy.arange(100_000.0)
    world.Allreduce(MPI.IN_PLACE, numbers)
    assert (numbers == size * numpy.arange(100_000.0)).all()

    smallest = numpy.float32 if mpi4py.__version__.startswith("3.") else numpy.float16
    halves = numpy.full(3, rank + 0.5, smallest)
    world.Bcast(halves)
    assert (halves == 0.5).all()
    world.Allreduce(MPI.IN_PLACE, halves)
    assert (halves == 0.5 * size).all()

    try:
        world.Send(numbers, dest=size)
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_RANK
    else:
        raise AssertionError("a bad rank was accepted")

    if rank == 0:
        children = MPI.COMM_SELF.Spawn(sys.executable, [__file__, "child"], maxprocs=2)
        print("children:", *children.gather(None, root=MPI.ROOT))
        children.Disconnect()
        for exponent in (2, 3):
            with MPIPoolExecutor(max_workers=2) as pool:
                print("pool:", *pool.map(pow, range(4), [exponent] * 4))


if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        child()
    else:
        main()
