// Every kind of callback in the C++ bindings of MPI 2, for MPICH's library of them.
#include <cstdio>
#include <mpi.h>

static int copies, deletions, in_comm, in_win, in_file;
static int value, state;

static void multiply(const void *in, void *inout, int count, const MPI::Datatype &type)
{
    for (int i = 0; i < count && type == MPI::INT; i++)
        static_cast<int *>(inout)[i] *= static_cast<const int *>(in)[i];
}

template <class Owner>
static int copy(const Owner &owner, int, void *extra, void *in, void *out, bool &keep)
{
    copies += extra == &state && in == &value && owner.Get_size() > 0;
    *static_cast<void **>(out) = in;
    keep = true;
    return MPI::SUCCESS;
}

template <class Owner>
static int discard(Owner &, int, void *attribute, void *extra)
{
    deletions += extra == &state && attribute == &value;
    return MPI::SUCCESS;
}

static void on_comm(MPI::Comm &comm, int *code, ...)
{
    in_comm += comm.Get_size() == 2 && MPI::Get_error_class(*code) == MPI::ERR_RANK;
}

static void on_win(MPI::Win &win, int *code, ...)
{
    in_win += win.Get_group().Get_size() == 2 && *code == MPI::ERR_OTHER;
}

static void on_file(MPI::File &file, int *code, ...)
{
    in_file += file.Get_amode() & MPI::MODE_CREATE && *code == MPI::ERR_OTHER;
}

static void use_attributes()
{
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    comm.Set_attr(MPI::Comm::Create_keyval(copy<MPI::Comm>, discard<MPI::Comm>, &state), &value);
    comm.Dup().Free();
    comm.Free();

    MPI::Datatype type = MPI::INT.Dup();
    type.Set_attr(MPI::Datatype::Create_keyval(copy<MPI::Datatype>, discard<MPI::Datatype>, &state),
                  &value);
    type.Dup().Free();
    type.Free();
}

static void use_handlers()
{
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    comm.Set_errhandler(MPI::Comm::Create_errhandler(on_comm));
    MPI_Send(&value, 1, MPI_INT, 99, 0, comm);

    MPI::Win win = MPI::Win::Create(&value, sizeof value, 1, MPI::INFO_NULL, comm);
    win.Set_errhandler(MPI::Win::Create_errhandler(on_win));
    win.Call_errhandler(MPI::ERR_OTHER);
    win.Free();

    int mode = MPI::MODE_CREATE | MPI::MODE_RDWR | MPI::MODE_DELETE_ON_CLOSE;
    MPI::File file = MPI::File::Open(comm, "mpich_cxx.data", mode, MPI::INFO_NULL);
    file.Set_errhandler(MPI::File::Create_errhandler(on_file));
    file.Call_errhandler(MPI::ERR_OTHER);
    file.Close();
}

static bool throws()
{
    MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        MPI::COMM_WORLD.Send(&value, 1, MPI::INT, 99, 0);
    } catch (MPI::Exception &exception) {
        return exception.Get_error_class() == MPI::ERR_RANK;
    }
    return false;
}

int main()
{
    MPI::Init();
    int rank = MPI::COMM_WORLD.Get_rank();
    int factor = rank + 2;
    int product = 0;
    MPI::Op op;
    op.Init(multiply, true);
    MPI::COMM_WORLD.Allreduce(&factor, &product, 1, MPI::INT, op);
    op.Free();
    use_attributes();
    use_handlers();
    bool thrown = throws();

    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &factor);
    if (rank == 0)
        std::printf("%.5s: product %d, copies %d, deletions %d, handled %d %d %d, thrown %d\n",
                    library, product, copies, deletions, in_comm, in_win, in_file, thrown);
    MPI::Finalize();
}
