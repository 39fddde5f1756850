#include "mpi/init/init.h"

#include "gen/bodies.h"
#include "mpi/call/library.h"
#include "mpi/call/profiler.h"
#include "mpi/comm/info_env.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/io/open.h"
#include "mpi/osc/epoch.h"
#include "mpi/progress/lock.h"
#include "mpi/request/operation.h"
#include "mpi/rte/rte.h"

#include <pthread.h>
#include <stdio.h>

static pthread_t main_thread;

/* Closing waits, and so lets go of the lock; a thread that opens meanwhile must stand by. */
static bool closing;

static bool has_closed(void *unused)
{
    (void)unused;
    return !closing;
}

int library_open(int thread_level)
{
    lock_multiple |= thread_level == MPI_THREAD_MULTIPLE;
    progress_wait(has_closed, NULL);
    if (library.users == 0) {
        library.has_opened = true;
        profiler_open();
        TRY(pml_open());
    }
    library.users++;
    info_env_forget();
    return MPI_SUCCESS;
}

static void detach_buffer(void *comm)
{
    send_buffer_detach(&((struct comm *)comm)->send_buffer);
}

static void discard(void *comm)
{
    comm_discard(comm);
}

void library_close(void)
{
    if (library.users > 1) {
        library.users--;
        return;
    }
    closing = true;
    send_buffer_detach(&process_send_buffer);
    handle_visit(HANDLE_COMM, detach_buffer);
    handle_visit(HANDLE_WIN, epochs_abandon);
    windows_close();
    files_close();
    if (comm_hooks.closing)
        comm_hooks.closing();
    handle_visit(HANDLE_COMM, discard);
    pml_close();
    operations_close();
    profiler_close();
    library.users = 0;
    closing = false;
    progress_announce();
}

/* The world model */

static int open_world(int thread_level)
{
    if (library.world != WORLD_AWAITED)
        return failure(MPI_ERR_OTHER, "MPI_Init may be called only once%s",
                       library.world == WORLD_FINALIZED ? ", even after MPI_Finalize" : "");
    TRY(library_open(thread_level));
    main_thread = pthread_self();
    library.thread_level = thread_level;
    comm_create_predefined();
    library.world = WORLD_OPEN;
    return comm_hooks.initialized ? comm_hooks.initialized() : MPI_SUCCESS;
}

int api_init(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    return open_world(MPI_THREAD_SINGLE);
}

int api_init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc;
    (void)argv;
    if (!thread_level_name(required))
        return failure(MPI_ERR_ARG, "required is %d, which is not a thread level", required);
    *provided = required;
    return open_world(required);
}

int api_finalize(void)
{
    if (library.world != WORLD_OPEN)
        return failure(MPI_ERR_OTHER, "%s", library_absence());
    /* Libraries clean up in these callbacks, so all of MPI must still work. */
    struct comm *predefined[] = {handle_slot(MPI_COMM_SELF)->object,
                                 handle_slot(MPI_COMM_WORLD)->object};
    for (size_t i = 0; i < COUNT_OF(predefined); i++)
        TRY(object_delete_attributes(&predefined[i]->object));

    progress_call = "MPI_Finalize";
    send_buffer_detach(&process_send_buffer);
    for (size_t i = 0; i < COUNT_OF(predefined); i++) {
        detach_buffer(predefined[i]);
        comm_discard(predefined[i]);
    }
    library_close();
    library.world = WORLD_FINALIZED;
    return MPI_SUCCESS;
}

int api_initialized(int *flag)
{
    *flag = library.world != WORLD_AWAITED;
    return MPI_SUCCESS;
}

int api_finalized(int *flag)
{
    *flag = library.world == WORLD_FINALIZED;
    return MPI_SUCCESS;
}

int api_query_thread(int *provided)
{
    *provided = library.world == WORLD_AWAITED && lock_multiple ? MPI_THREAD_MULTIPLE
                                                                : library.thread_level;
    return MPI_SUCCESS;
}

int api_is_thread_main(int *flag)
{
    *flag = library.world != WORLD_AWAITED && pthread_equal(main_thread, pthread_self());
    return MPI_SUCCESS;
}

/* It ends the job whatever the communicator, so it does not even look at that. */
int api_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    char cause[64];
    snprintf(cause, sizeof cause, "called MPI_Abort with error code %d", errorcode);
    rte_abort(errorcode, cause);
}
