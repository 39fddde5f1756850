/* The face of Open MPI's libmpi_mpifh, where Fortran's handles are numbers and C's are addresses.
 */
#define SKIFF_NO_PROTOTYPES /* the conversions are functions here, and not mpi.h's casts */

#include "gen/fortran/openmpi.h"
#include "base/log.h"

#include <pthread.h>

#define FACE_HANDLE_SIZE sizeof(void *)
#define FACE_COMM_SELF 1
#define FACE_KEYVAL_SHIFT 0
#define FACE_SHARES_STATE true
#define FACE_BUFFER_AUTOMATIC 0 /* it has none */

#include "mpi/fortran/face_template.h"

/* The C library defines these common blocks, and all three interfaces use them. */
extern char mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_unweighted_,
    mpi_fortran_weights_empty_, mpi_fortran_errcodes_ignore_, mpi_fortran_status_ignore_,
    mpi_fortran_statuses_ignore_, mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

#define SENTINEL(name) .name = {&mpi_fortran_##name##_, &mpi_fortran_##name##_}

const struct sentinels sentinels = {
    SENTINEL(bottom),          SENTINEL(in_place),        SENTINEL(unweighted),
    SENTINEL(weights_empty),   SENTINEL(errcodes_ignore), SENTINEL(status_ignore),
    SENTINEL(statuses_ignore), SENTINEL(argv_null),       SENTINEL(argvs_null),
};

int *face_weights(bool empty)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI's own form */
    return empty ? (int *)FACE_WEIGHTS_EMPTY : (int *)FACE_UNWEIGHTED;
}

/* Handles */

/* clang-format off */
#define EACH_KIND(X) \
    X(COMM, Comm) X(DATATYPE, Type) X(ERRHANDLER, Errhandler) X(FILE, File) X(GROUP, Group) \
    X(INFO, Info) X(MESSAGE, Message) X(OP, Op) X(REQUEST, Request) X(SESSION, Session) X(WIN, Win)
/* clang-format on */

#define DECLARE(kind, name)                                                                        \
    void *PMPI_##name##_f2c(int handle);                                                           \
    int PMPI_##name##_c2f(void *handle);
EACH_KIND(DECLARE)

#define ROW(kind, name) [KIND_##kind] = {PMPI_##name##_f2c, PMPI_##name##_c2f},
static const struct {
    void *(*in)(int handle);
    int (*out)(void *handle);
} conversions[] = {EACH_KIND(ROW)};

void *handle_in(enum kind kind, int handle)
{
    return conversions[kind].in(handle);
}

int handle_out(enum kind kind, void *handle)
{
    return conversions[kind].out(handle);
}

/* Operators and error handlers need their handles converted, and C passes them no state. So each of
 * the program's procedures is given a thunk, which knows its own place in this table. */

enum {
    THUNKS = 256
};

static struct target {
    procedure *function;
    enum kind kind; /* KIND_OP, or that of the objects whose errors it handles */
} targets[THUNKS];

static __attribute__((noinline)) void call(void *first, void *second, void *count, void **datatype,
                                           const struct target *target)
{
    if (target->kind == KIND_OP) {
        int handle = handle_out(KIND_DATATYPE, *datatype);
        ((void (*)(void *, void *, void *, int *))target->function)(first, second, count, &handle);
    } else {
        int handle = handle_out(target->kind, *(void **)first);
        ((void (*)(int *, void *))target->function)(&handle, second);
    }
}

/* clang-format off */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n) \
    TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) \
    TIMES_8(X, n##4) TIMES_8(X, n##5) TIMES_8(X, n##6) TIMES_8(X, n##7)
#define EACH_THUNK(X) TIMES_64(X, 00) TIMES_64(X, 01) TIMES_64(X, 02) TIMES_64(X, 03) /* octal */
/* clang-format on */

#define DEFINE(n)                                                                                  \
    static void thunk_##n(void *first, void *second, void *count, void **datatype)                 \
    {                                                                                              \
        call(first, second, count, datatype, &targets[n]);                                         \
    }
EACH_THUNK(DEFINE)

#define ADDRESS(n) (procedure *)thunk_##n,
static procedure *const thunks[THUNKS] = {EACH_THUNK(ADDRESS)};

/* C refuses the NULL that this returns when there are no more. */
static procedure *thunk_for(enum kind kind, procedure *function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int i = 0;
    while (i < THUNKS && targets[i].function &&
           (targets[i].function != function || targets[i].kind != kind))
        i++;
    if (i < THUNKS && !targets[i].function)
        targets[i] = (struct target){function, kind};
    pthread_mutex_unlock(&lock);
    if (i < THUNKS)
        return thunks[i];
    log_say("a Fortran program built for Open MPI may have only %d different procedures as "
            "operators and error handlers (rebuild it with mpirun --fc)",
            THUNKS);
    return NULL;
}

procedure *face_operator(procedure *function)
{
    return thunk_for(KIND_OP, function);
}

procedure *face_errhandler(enum kind kind, procedure *function)
{
    return thunk_for(kind, function);
}
