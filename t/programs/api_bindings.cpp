/* Uses the C++ bindings that MPI 3.0 removed: their constants, virtual methods and operators. */
#include <mpi.h>

#include <cstdio>

static void append_digits(const void *in, void *inout, int count, const MPI::Datatype &type)
{
    if (type != MPI::INT || type.Get_size() != sizeof(int))
        MPI::COMM_WORLD.Abort(1);
    for (int i = 0; i < count; i++)
        static_cast<int *>(inout)[i] += 10 * static_cast<const int *>(in)[i];
}

static int sum_over(const MPI::Comm &comm, int value)
{
    comm.Allreduce(MPI::IN_PLACE, &value, 1, MPI::INT, MPI::SUM);
    return value;
}

int main()
{
    MPI::Init();
    int digit = MPI::COMM_WORLD.Get_rank() + 1;
    int digits = 0;
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    MPI::Op op;
    op.Init(append_digits, false);
    comm.Reduce(&digit, &digits, 1, MPI::INT, op, 0);
    op.Free();
    comm.Free();

    MPI::Datatype pair = MPI::DOUBLE.Create_contiguous(2);
    int bytes = pair.Get_size();
    pair.Free();
    MPI::Win win = MPI::Win::Create(&digit, sizeof digit, 1, MPI::INFO_NULL, MPI::COMM_WORLD);
    win.Free();

    int nulls = (op == MPI::OP_NULL) + (comm == MPI::COMM_NULL) + (pair == MPI::DATATYPE_NULL) +
                (static_cast<MPI_Win>(win) == MPI_WIN_NULL);
    nulls = sum_over(MPI::COMM_WORLD, nulls);
    if (digit == 1)
        std::printf("digits %d, bytes %d, nulls %d\n", digits, bytes, nulls);
    MPI::Finalize();
}
