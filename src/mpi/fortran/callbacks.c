/* The calls that take the program's procedures, but for those of attributes. */
#include "base/alloc.h"
#include "gen/fortran/entries.h"
#include "mpi/fortran/procedures.h"

/* Operators and error handlers */

void fortran_op_create(procedure *user_fn, const int *commute, int *op, int *ierror)
{
    MPI_Op made = HANDLE_UNSET;
    give_error(ierror, MPI_Op_create((MPI_User_function *)face_operator(user_fn), *commute, &made));
    handle_give(KIND_OP, op, made);
}

void fortran_op_create_c(procedure *user_fn, const int *commute, int *op, int *ierror)
{
    MPI_Op made = HANDLE_UNSET;
    MPI_User_function_c *function = (MPI_User_function_c *)face_operator(user_fn);
    give_error(ierror, MPI_Op_create_c(function, *commute, &made));
    handle_give(KIND_OP, op, made);
}

static int create_errhandler(enum kind kind, procedure *theirs, int *errhandler)
{
    procedure *function = face_errhandler(kind, theirs);
    MPI_Errhandler made = HANDLE_UNSET;
    int error;
    if (kind == KIND_COMM)
        error = MPI_Comm_create_errhandler((MPI_Comm_errhandler_function *)function, &made);
    else if (kind == KIND_FILE)
        error = MPI_File_create_errhandler((MPI_File_errhandler_function *)function, &made);
    else if (kind == KIND_WIN)
        error = MPI_Win_create_errhandler((MPI_Win_errhandler_function *)function, &made);
    else
        error = MPI_Session_create_errhandler((MPI_Session_errhandler_function *)function, &made);
    handle_give(KIND_ERRHANDLER, errhandler, made);
    return error;
}

void fortran_comm_create_errhandler(procedure *comm_errhandler_fn, int *errhandler, int *ierror)
{
    give_error(ierror, create_errhandler(KIND_COMM, comm_errhandler_fn, errhandler));
}

void fortran_file_create_errhandler(procedure *file_errhandler_fn, int *errhandler, int *ierror)
{
    give_error(ierror, create_errhandler(KIND_FILE, file_errhandler_fn, errhandler));
}

void fortran_win_create_errhandler(procedure *win_errhandler_fn, int *errhandler, int *ierror)
{
    give_error(ierror, create_errhandler(KIND_WIN, win_errhandler_fn, errhandler));
}

void fortran_session_create_errhandler(procedure *session_errhandler_fn, int *errhandler,
                                       int *ierror)
{
    give_error(ierror, create_errhandler(KIND_SESSION, session_errhandler_fn, errhandler));
}

/* Generalized requests */

struct grequest {
    void (*query)(MPI_Aint *state, void *status, int *ierror);
    void (*release)(MPI_Aint *state, int *ierror);
    void (*cancel)(MPI_Aint *state, int *complete, int *ierror);
    MPI_Aint *state;
    MPI_Aint copy;
};

static int call_query(void *state, MPI_Status *status)
{
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->query(request->state, status, &error);
    return error;
}

static int call_free(void *state)
{
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->release(request->state, &error);
    free(request);
    return error;
}

static int call_cancel(void *state, int complete)
{
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->cancel(request->state, &complete, &error);
    return error;
}

void fortran_grequest_start(procedure *query_fn, procedure *free_fn, procedure *cancel_fn,
                            const MPI_Aint *extra_state, int *request, int *ierror)
{
    struct grequest *state = xmalloc(sizeof *state);
    *state = (struct grequest){
        (void (*)(MPI_Aint *, void *, int *))query_fn, (void (*)(MPI_Aint *, int *))free_fn,
        (void (*)(MPI_Aint *, int *, int *))cancel_fn,
        face.shares_state ? (MPI_Aint *)extra_state : &state->copy, *extra_state};
    MPI_Request made = HANDLE_UNSET;
    int error = MPI_Grequest_start(call_query, call_free, call_cancel, state, &made);
    if (error != MPI_SUCCESS)
        free(state);
    handle_give(KIND_REQUEST, request, made);
    give_error(ierror, error);
}

/* Data representations, which last as long as the process. The ordinary form of a conversion reads
 * the low half of the count. */

struct datarep {
    procedure *read;
    procedure *write;
    procedure *extent;
    MPI_Aint state;
};

static int convert(procedure *function, void *memory, MPI_Datatype datatype, MPI_Count count,
                   void *file, MPI_Offset position, struct datarep *datarep)
{
    typedef void converter(void *, int *, MPI_Count *, void *, MPI_Offset *, MPI_Aint *, int *);
    int handle = handle_out(KIND_DATATYPE, datatype);
    int error = MPI_SUCCESS;
    ((converter *)function)(memory, &handle, &count, file, &position, &datarep->state, &error);
    return error;
}

static int call_read(void *memory, MPI_Datatype datatype, MPI_Count count, void *file,
                     MPI_Offset position, void *state)
{
    return convert(((struct datarep *)state)->read, memory, datatype, count, file, position, state);
}

static int call_write(void *memory, MPI_Datatype datatype, MPI_Count count, void *file,
                      MPI_Offset position, void *state)
{
    struct datarep *datarep = state;
    return convert(datarep->write, memory, datatype, count, file, position, datarep);
}

static int call_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
    typedef void measurer(int *, MPI_Aint *, MPI_Aint *, int *);
    struct datarep *datarep = state;
    int handle = handle_out(KIND_DATATYPE, datatype);
    int error = MPI_SUCCESS;
    ((measurer *)datarep->extent)(&handle, extent, &datarep->state, &error);
    return error;
}

/* A program that is not position-independent has an address of its own for each name. The last two
 * are only in the other MPIs' modules. */
#define IN_MODULE(name) name __asm__("__mpi_f08_callbacks_MOD_" #name) __attribute__((weak))
extern procedure mpi_conversion_fn_null_, mpi_conversion_fn_null_c_;
extern procedure IN_MODULE(mpi_conversion_fn_null), IN_MODULE(mpi_conversion_fn_null_c);

static MPI_Datarep_conversion_function_c *unless_null(procedure *theirs,
                                                      MPI_Datarep_conversion_function_c *ours)
{
    bool is_null = theirs == fortran_null_conversion || theirs == mpi_conversion_fn_null_ ||
                   theirs == mpi_conversion_fn_null_c_ || theirs == mpi_conversion_fn_null ||
                   theirs == mpi_conversion_fn_null_c;
    return is_null ? NULL : ours;
}

static int register_datarep(const char *name, size_t length, struct datarep given, bool is_large)
{
    typedef MPI_Datarep_conversion_function small;
    struct scratch scratch;
    scratch_begin(&scratch);
    name = word_in(&scratch, name, length);
    struct datarep *state = xmemdup(&given, sizeof given);
    MPI_Datarep_conversion_function_c *read = unless_null(given.read, call_read);
    MPI_Datarep_conversion_function_c *write = unless_null(given.write, call_write);
    int error = is_large ? MPI_Register_datarep_c(name, read, write, call_extent, state)
                         : MPI_Register_datarep(name, (small *)(procedure *)read,
                                                (small *)(procedure *)write, call_extent, state);
    if (error != MPI_SUCCESS)
        free(state);
    scratch_end(&scratch);
    return error;
}

void fortran_register_datarep(const char *datarep, procedure *read_conversion_fn,
                              procedure *write_conversion_fn, procedure *dtype_file_extent_fn,
                              const MPI_Aint *extra_state, int *ierror, size_t datarep_length)
{
    struct datarep given = {read_conversion_fn, write_conversion_fn, dtype_file_extent_fn,
                            *extra_state};
    give_error(ierror, register_datarep(datarep, datarep_length, given, false));
}

void fortran_register_datarep_c(const char *datarep, procedure *read_conversion_fn,
                                procedure *write_conversion_fn, procedure *dtype_file_extent_fn,
                                const MPI_Aint *extra_state, int *ierror, size_t datarep_length)
{
    struct datarep given = {read_conversion_fn, write_conversion_fn, dtype_file_extent_fn,
                            *extra_state};
    give_error(ierror, register_datarep(datarep, datarep_length, given, true));
}
