#include "mpi/init/init.h"

#include "gen/bodies.h"
#include "mpi/call/attribute.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/progress/lock.h"
#include "mpi/rte/rte.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum world {
    WORLD_AWAITED,
    WORLD_OPEN,
    WORLD_FINALIZED,
};

/* Any thread may ask about the world at any time. */
static _Atomic enum world world;
static pthread_t main_thread;
static int world_thread_level = MPI_THREAD_SINGLE;

static int users;
static struct info environment = {.handle = MPI_INFO_ENV};

/* Closing waits, and so lets go of the lock; a thread that opens meanwhile must stand by. */
static bool closing;

static const struct {
    int level;
    char name[24];
} thread_levels[] = {
    {MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
    {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
    {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
    {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"},
};

const char *thread_level_name(int level)
{
    for (size_t i = 0; i < COUNT_OF(thread_levels); i++)
        if (thread_levels[i].level == level)
            return thread_levels[i].name;
    return NULL;
}

int thread_level_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(thread_levels); i++)
        if (strcmp(thread_levels[i].name, name) == 0)
            return thread_levels[i].level;
    return MPI_UNDEFINED;
}

static bool has_closed(void *unused)
{
    (void)unused;
    return !closing;
}

int library_open(const char *call, int thread_level)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (thread_level == MPI_THREAD_MULTIPLE)
        pthread_once(&once, lock_allow_multiple);
    lock_enter();
    progress_call = call;
    progress_wait(has_closed, NULL);
    int error = users == 0 ? pml_open() : MPI_SUCCESS;
    if (error) {
        lock_leave();
        return error;
    }
    users++;
    info_clear(&environment);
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
    if (users > 1) {
        users--;
        return;
    }
    closing = true;
    send_buffer_detach(&process_send_buffer);
    handle_visit(HANDLE_COMM, detach_buffer);
    if (comm_hooks.closing)
        comm_hooks.closing();
    handle_visit(HANDLE_COMM, discard);
    pml_close();
    operations_close();
    users = 0;
    closing = false;
    progress_announce();
}

bool library_is_open(void)
{
    return users > 0;
}

const char *library_absence(void)
{
    return world == WORLD_FINALIZED ? "MPI_Finalize has been called"
                                    : "MPI_Init has not been called";
}

const char *library_host(void)
{
    static struct utsname system;
    if (rte_self.host)
        return rte_self.host;
    uname(&system);
    return system.nodename;
}

/* The world model */

static int open_world(int thread_level)
{
    if (world != WORLD_AWAITED)
        return failure(MPI_ERR_OTHER, "MPI_Init may be called only once%s",
                       world == WORLD_FINALIZED ? ", even after MPI_Finalize" : "");
    TRY(library_open("MPI_Init", thread_level));
    main_thread = pthread_self();
    world_thread_level = thread_level;
    comm_create_predefined();
    world = WORLD_OPEN;
    int error = comm_hooks.initialized ? comm_hooks.initialized() : MPI_SUCCESS;
    lock_leave();
    return error;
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
    if (world != WORLD_OPEN)
        return failure(MPI_ERR_OTHER, "%s", library_absence());
    /* Libraries clean up in these callbacks, so all of MPI must still work. */
    struct comm *predefined[] = {handle_slot(MPI_COMM_SELF)->object,
                                 handle_slot(MPI_COMM_WORLD)->object};
    for (size_t i = 0; i < COUNT_OF(predefined); i++)
        TRY(attributes_clear(&predefined[i]->attributes, predefined[i]->handle));

    progress_call = "MPI_Finalize";
    send_buffer_detach(&process_send_buffer);
    for (size_t i = 0; i < COUNT_OF(predefined); i++) {
        detach_buffer(predefined[i]);
        comm_discard(predefined[i]);
    }
    library_close();
    world = WORLD_FINALIZED;
    return MPI_SUCCESS;
}

int api_initialized(int *flag)
{
    *flag = world != WORLD_AWAITED;
    return MPI_SUCCESS;
}

int api_finalized(int *flag)
{
    *flag = world == WORLD_FINALIZED;
    return MPI_SUCCESS;
}

int api_query_thread(int *provided)
{
    *provided = world == WORLD_AWAITED && lock_multiple ? MPI_THREAD_MULTIPLE : world_thread_level;
    return MPI_SUCCESS;
}

int api_is_thread_main(int *flag)
{
    *flag = world != WORLD_AWAITED && pthread_equal(main_thread, pthread_self());
    return MPI_SUCCESS;
}

/* It ends the job whatever the communicator, so it does not even look at that. */
int api_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    char cause[64];
    snprintf(cause, sizeof cause, "called MPI_Abort with error code %d", errorcode);
    lock_enter();
    rte_abort(errorcode, cause);
}

/* MPI_INFO_ENV */

/* Sets "argv" to the words after the first, with spaces between them. */
static void describe_arguments(struct info *info, struct buffer *words)
{
    char *text = buffer_text(words);
    size_t command_size = strlen(text) + 1;
    if (command_size >= words->size)
        return;
    for (size_t i = command_size; i < words->size - 1; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    text[min_size(words->size, command_size + MPI_MAX_INFO_VAL - 1)] = '\0';
    info_set(info, "argv", text + command_size);
}

static void read_command_line(struct buffer *words)
{
    enum {
        ENOUGH = 4 * MPI_MAX_INFO_VAL
    };
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return;
    words->size = fread(buffer_reserve(words, ENOUGH), 1, ENOUGH, file);
    fclose(file);
}

/* Gives the same before and after MPI_Init, so it uses nothing that the launcher tells. */
static void describe_environment(struct info *info, int argc, char **argv)
{
    struct buffer words = {0};
    for (int i = 0; argv && i < argc && argv[i]; i++)
        buffer_append(&words, argv[i], strlen(argv[i]) + 1);
    if (words.size == 0)
        read_command_line(&words);
    info_set(info, "command", buffer_text(&words));
    describe_arguments(info, &words);
    buffer_free(&words);

    struct utsname system;
    char folder[MPI_MAX_INFO_VAL];
    uname(&system);
    info_set(info, "host", system.nodename);
    info_set(info, "arch", system.machine);
    if (getcwd(folder, sizeof folder))
        info_set(info, "wdir", folder);
    info_set(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);
}

struct info *library_environment(void)
{
    if (environment.count > 0)
        return &environment;
    describe_environment(&environment, 0, NULL);
    info_set(&environment, "host", library_host());
    if (rte_self.size > 0)
        info_set_number(&environment, "maxprocs", rte_self.size);
    if (world != WORLD_AWAITED)
        info_set(&environment, "thread_level", thread_level_name(world_thread_level));
    return &environment;
}

int api_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    struct info *made = info_create(NULL);
    describe_environment(made, argc, argv);
    *info = made->handle;
    return MPI_SUCCESS;
}
