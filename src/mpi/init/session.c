/* The calls that begin and end sessions. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/call/library.h"
#include "mpi/comm/check.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/init/init.h"
#include "mpi/progress/lock.h"

static int requested_level(const struct info *info, int *level)
{
    const char *name = info_get(info, "thread_level");
    if (!name) {
        /* The highest level that costs nothing more. */
        *level = lock_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
        return MPI_SUCCESS;
    }
    *level = thread_level_named(name);
    if (*level == MPI_UNDEFINED)
        return failure(MPI_ERR_INFO_VALUE, "info gives thread_level as \"%s\", which is no level",
                       name);
    return MPI_SUCCESS;
}

int api_session_init(struct info *info, struct errhandler *errhandler, MPI_Session *session)
{
    int level = MPI_THREAD_SINGLE;
    TRY(check_errhandler_serves("errhandler", errhandler, HANDLE_SESSION));
    TRY(requested_level(info, &level));
    TRY(library_open(level));
    struct session *made = xmalloc(sizeof *made);
    *made = (struct session){.thread_level = level};
    object_init(&made->object, HANDLE_SESSION, NULL, errhandler);
    *session = made->object.handle;
    return MPI_SUCCESS;
}

int api_session_finalize(struct session *session)
{
    send_buffer_detach(&session->send_buffer);
    object_retire(&session->object, MPI_SESSION_NULL);
    object_destroy(&session->object);
    free(session);
    library_close();
    return MPI_SUCCESS;
}

int api_session_get_info(struct session *session, MPI_Info *info_used)
{
    struct info *info = info_create(NULL);
    info_set(info, "thread_level", thread_level_name(session->thread_level));
    info_set(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);
    *info_used = info->handle;
    return MPI_SUCCESS;
}
