#include "mpi/comm/errhandler.h"

#include "base/alloc.h"
#include "base/settings.h"

#include <strings.h>

/* Their first references are never released. */
struct errhandler errors_are_fatal = {.handle = MPI_ERRORS_ARE_FATAL, .references = 1};
struct errhandler errors_abort = {.handle = MPI_ERRORS_ABORT, .references = 1};
/* The second is that of MPI_FILE_NULL. */
struct errhandler errors_return = {.handle = MPI_ERRORS_RETURN, .references = 2};

struct errhandler *errhandler_find(MPI_Errhandler handle)
{
    if (handle == MPI_ERRORS_ARE_FATAL)
        return &errors_are_fatal;
    if (handle == MPI_ERRORS_ABORT)
        return &errors_abort;
    if (handle == MPI_ERRORS_RETURN)
        return &errors_return;
    return handle_find(HANDLE_ERRHANDLER, handle);
}

struct errhandler *errhandler_initial(void)
{
    const char *name = setting_get(SETTING_ERRHANDLER);
    if (name && strcasecmp(name, "mpi_errors_return") == 0)
        return &errors_return;
    return name && strcasecmp(name, "mpi_errors_abort") == 0 ? &errors_abort : &errors_are_fatal;
}

struct errhandler *errhandler_create(enum handle_kind serves, void (*function)(void))
{
    struct errhandler *handler = xmalloc(sizeof *handler);
    *handler = (struct errhandler){
        .handle = handle_add(HANDLE_ERRHANDLER, handler),
        .references = 1,
        .serves = serves,
        .function = function,
    };
    return handler;
}

struct errhandler *errhandler_hold(struct errhandler *handler)
{
    handler->references++;
    return handler;
}

void errhandler_release(struct errhandler *handler)
{
    if (--handler->references > 0)
        return;
    handle_remove(handler->handle);
    if (handler->destroy)
        handler->destroy(handler->state);
    free(handler);
}
