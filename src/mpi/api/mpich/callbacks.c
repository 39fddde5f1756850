/* The other ways in which MPICH lets a program's functions be called, which its C++ library uses:
 * with a state, since 4.3 (the MPIX_ calls), and through a proxy (the MPII_ ones). Each alters an
 * object that the standard's call has made. */
#include "mpi/api/mpich/abi.h"
#include "mpi/call/attribute.h"
#include "mpi/comm/errhandler.h"
#include "mpi/datatype/check.h"
#include "mpi/progress/lock.h"

#include <limits.h>

typedef void destructor(void *state);

/* Defines PMPIX_name, and MPIX_name for a profiler to replace. */
#define EXTENSION(name, ...)                                                                       \
    EXPORTED int PMPIX_##name(__VA_ARGS__);                                                        \
    EXPORTED int MPIX_##name(__VA_ARGS__) __attribute__((weak, alias("PMPIX_" #name)));            \
    int PMPIX_##name(__VA_ARGS__)

/* Operators */

static void call_op_with_state(const struct op *op, const void *in, void *inout, int64_t count,
                               struct datatype *type)
{
    typedef void function(const void *, void *, int64_t, abi_handle, void *);
    ((function *)op->function)(in, inout, count, abi_handle_out(HANDLE_DATATYPE, type->handle),
                               op->state);
}

EXPORTED int PMPI_Op_create_c(MPI_User_function_c *user_fn, int commute, abi_handle *op);

EXTENSION(Op_create_x, user_function *function, destructor *destroy, int commute, void *state,
          abi_handle *handle)
{
    TRY(PMPI_Op_create_c((MPI_User_function_c *)function, commute, handle));
    lock_enter();
    struct op *op = handle_find(HANDLE_OP, handle_from_int(*handle));
    op->call = call_op_with_state;
    op->state = state;
    op->destroy = destroy;
    lock_leave();
    return MPI_SUCCESS;
}

typedef void op_proxy(const void *in, void *inout, int count, abi_handle, user_function *);

static void call_op_by_proxy(const struct op *op, const void *in, void *inout, int64_t count,
                             struct datatype *type)
{
    for (int64_t done = 0; done < count; done += INT_MAX) {
        int64_t offset = done * type->layout.extent;
        ((op_proxy *)op->state)(displace(in, offset), displace(inout, offset),
                                count - done < INT_MAX ? (int)(count - done) : INT_MAX,
                                abi_handle_out(HANDLE_DATATYPE, type->handle), op->function);
    }
}

EXPORTED void MPII_Op_set_cxx(abi_handle handle, op_proxy *proxy);

void MPII_Op_set_cxx(abi_handle handle, op_proxy *proxy)
{
    lock_enter();
    struct op *op = is_made(handle) ? handle_find(HANDLE_OP, handle_from_int(handle)) : NULL;
    if (op) {
        op->call = call_op_by_proxy;
        op->state = (void *)proxy;
    }
    lock_leave();
}

/* Error handlers */

int mpich_thrower;

/* The C++ library throws when a call returns an error and the object has this handler. */
int mpich_make_thrower(void)
{
    if (!mpich_thrower)
        mpich_thrower = handle_to_int(errhandler_create(HANDLE_UNUSED, NULL)->handle);
    return mpich_thrower;
}

typedef int handler_caller(const struct errhandler *, enum handle_kind, void *, int);

static void alter_handler(abi_handle handle, handler_caller *call, void *state, destructor *destroy)
{
    lock_enter();
    struct errhandler *handler =
        is_made(handle) ? handle_find(HANDLE_ERRHANDLER, handle_from_int(handle)) : NULL;
    if (handler) {
        handler->call = call;
        handler->state = state;
        handler->destroy = destroy;
    }
    lock_leave();
}

static int call_handler_with_state(const struct errhandler *handler, enum handle_kind kind,
                                   void *owner, int error)
{
    int code = face_code_out(error);
    if (kind == HANDLE_FILE)
        ((void (*)(MPI_File, int, void *))handler->function)(abi_file_out(owner), code,
                                                             handler->state);
    else
        ((void (*)(abi_handle, int, void *))handler->function)(abi_handle_out(kind, owner), code,
                                                               handler->state);
    return code;
}

#define CREATE_WITH_STATE(Kind)                                                                    \
    EXPORTED int PMPI_##Kind##_create_errhandler(MPI_##Kind##_errhandler_function *,               \
                                                 abi_handle *);                                    \
    EXTENSION(Kind##_create_errhandler_x, MPI_##Kind##_errhandler_function *function,              \
              destructor *destroy, void *state, abi_handle *handle)                                \
    {                                                                                              \
        TRY(PMPI_##Kind##_create_errhandler(function, handle));                                    \
        alter_handler(*handle, call_handler_with_state, state, destroy);                           \
        return MPI_SUCCESS;                                                                        \
    }

CREATE_WITH_STATE(Comm)
CREATE_WITH_STATE(File)
CREATE_WITH_STATE(Session)
CREATE_WITH_STATE(Win)

enum proxy_kind {
    PROXY_COMM,
    PROXY_FILE,
    PROXY_WIN,
};

typedef void handler_proxy(enum proxy_kind kind, void *handle, int *code, user_function *function);

static int call_handler_by_proxy(const struct errhandler *handler, enum handle_kind kind,
                                 void *owner, int error)
{
    handler_proxy *proxy = (handler_proxy *)handler->state;
    int code = face_code_out(error);
    if (kind == HANDLE_FILE)
        proxy(PROXY_FILE, &(MPI_File){abi_file_out(owner)}, &code, handler->function);
    else
        proxy(kind == HANDLE_WIN ? PROXY_WIN : PROXY_COMM,
              &(abi_handle){abi_handle_out(kind, owner)}, &code, handler->function);
    return code;
}

EXPORTED void MPII_Errhandler_set_cxx(abi_handle handle, handler_proxy *proxy);

void MPII_Errhandler_set_cxx(abi_handle handle, handler_proxy *proxy)
{
    alter_handler(handle, call_handler_by_proxy, (void *)proxy, NULL);
}

/* Attributes. The C++ library has one pair of proxies for each kind of object. */

enum {
    VALUE_IS_POINTER = 0
};

typedef int copy_proxy(user_function *function, abi_handle owner, int keyval, void *state, int form,
                       void *value, void **copy, int *keep);
typedef int delete_proxy(user_function *function, abi_handle owner, int keyval, int form,
                         void *value, void *state);

static copy_proxy *copy_proxies[HANDLE_KINDS];
static delete_proxy *delete_proxies[HANDLE_KINDS];

static int copy_by_proxy(const struct keyval *keyval, void *owner, void *value, void **copy,
                         int *keep)
{
    return face_code_in(copy_proxies[keyval->serves](
        keyval->copy_function, abi_handle_out(keyval->serves, owner), keyval->number, keyval->state,
        VALUE_IS_POINTER, value, copy, keep));
}

static int delete_by_proxy(const struct keyval *keyval, void *owner, void *value)
{
    return face_code_in(delete_proxies[keyval->serves](
        keyval->delete_function, abi_handle_out(keyval->serves, owner), keyval->number,
        VALUE_IS_POINTER, value, keyval->state));
}

EXPORTED void MPII_Keyval_set_proxy(int number, copy_proxy *copy, delete_proxy *discard);

void MPII_Keyval_set_proxy(int number, copy_proxy *copy, delete_proxy *discard)
{
    lock_enter();
    struct keyval *keyval = handle_find(HANDLE_KEYVAL, handle_from_int(number));
    if (keyval) {
        copy_proxies[keyval->serves] = copy;
        delete_proxies[keyval->serves] = discard;
        keyval->copy = keyval->copy_function ? copy_by_proxy : keyval->copy;
        keyval->discard = keyval->delete_function ? delete_by_proxy : keyval->discard;
    }
    lock_leave();
}
