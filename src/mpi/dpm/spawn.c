/* Spawn is a launch and an accept: the root opens a port and asks the head for a job, whose ranks
 * connect to that port in MPI_Init. This file also follows the tie between the two, to its end. */
#include "base/alloc.h"
#include "mpi/dpm/dpm.h"
#include "mpi/dpm/meeting.h"
#include "mpi/dpm/names.h"
#include "mpi/dpm/port.h"
#include "mpi/rte/rte.h"

#include <unistd.h>

/* Children that are all in MPI_Init call at once, unless they are stopped or cut off. */
enum {
    CHILDREN_PATIENCE_MS = 30000
};

struct launch {
    struct meeting meeting;
    const struct spawn_order *order;
    struct list link;
    uint32_t id;
    bool answered;
    bool strangers;
    uint64_t job; /* once it is answered */
    char port[PORT_NAME_SIZE];
    char *error;
    uint32_t *started; /* per program */
};

static struct list launches = LIST_INIT(launches);
static struct comm *parent;

/* A communicator's connection points here if its remote group is a job that it spawned. */
static char spawned_by_us;

/* Closing the port ends the wait for the children. */
static void fail(struct launch *launch, const char *cause)
{
    if (launch->error)
        return;
    launch->answered = true;
    launch->error = xstrdup(cause);
    port_close(launch->port);
}

static void hear_result(const struct spawn_result *result)
{
    list_each(launch, &launches, struct launch, link) {
        if (result && (launch->answered || result->id != launch->id))
            continue;
        if (!result || *result->error) {
            fail(launch, result ? result->error : "mpirun has gone");
            continue;
        }
        launch->answered = true;
        launch->job = result->job;
        launch->strangers = result->strangers;
        for (uint32_t i = 0; i < result->program_count && i < launch->order->program_count; i++)
            launch->started[i] = result->started[i];
    }
    progress_announce();
}

static void hear_failure(uint64_t job, const char *cause)
{
    list_each(launch, &launches, struct launch, link) {
        if (launch->job == job)
            fail(launch, cause);
    }
}

static bool tolerates_failure(const struct comm *comm)
{
    return comm->object.errhandler == &errors_return;
}

static int ask_for_children(struct launch *launch)
{
    static uint32_t last_id;
    char *folder = getcwd(NULL, 0);
    launch->id = ++last_id;
    rte_listener.spawned = hear_result;
    rte_listener.failed = hear_failure;
    int error = rte_spawn(&(struct spawn_request){
        .id = launch->id,
        .port = launch->port,
        .folder = folder ? folder : "",
        .tolerate = tolerates_failure(launch->meeting.comm),
        .program_count = launch->order->program_count,
        .programs = launch->order->programs,
    });
    free(folder);
    return error;
}

static int await_children(struct launch *launch, const struct buffer *ours, struct buffer *theirs)
{
    list_append(&launches, &launch->link);
    progress_wait_for(&launch->answered);
    bool met = !launch->error && (launch->strangers ||
                                  !port_accept(launch->port, CHILDREN_PATIENCE_MS, ours, theirs));
    list_remove(&launch->link);
    if (met)
        return MPI_SUCCESS;
    return failure(MPI_ERR_SPAWN, "%s",
                   launch->error ? launch->error
                                 : "the children started, but did not reach their parent");
}

static int launch_and_accept(struct launch *launch, const struct buffer *ours,
                             struct buffer *theirs)
{
    if (port_open(launch->port))
        return MPI_ERR_SPAWN;
    int error = ask_for_children(launch);
    if (!error)
        error = await_children(launch, ours, theirs);
    if (!launch->error)
        port_close(launch->port);
    return error;
}

/* The minutes are, for each program, how many were asked for and how many run. */
static int swap_with_children(struct meeting *meeting, const struct buffer *ours,
                              struct buffer *theirs)
{
    struct launch *launch = container_of(meeting, struct launch, meeting);
    const struct spawn_order *order = launch->order;
    if (order->error)
        return order->error;
    launch->started = xcalloc(order->program_count, sizeof *launch->started);
    int error = launch_and_accept(launch, ours, theirs);
    for (uint32_t i = 0; i < order->program_count; i++) {
        put_u32(&meeting->minutes, order->programs[i].count);
        put_u32(&meeting->minutes, error ? 0 : launch->started[i]);
    }
    free(launch->started);
    free(launch->error);
    return error;
}

static void list_codes(struct reader minutes, int **codes, size_t *count)
{
    *codes = NULL;
    *count = 0;
    while (minutes.size > 0 && !minutes.failed) {
        uint32_t asked = get_u32(&minutes);
        uint32_t started = get_u32(&minutes);
        *codes = xreallocarray(*codes, *count + asked, sizeof **codes);
        for (uint32_t i = 0; i < asked; i++)
            (*codes)[(*count)++] = i < started ? MPI_SUCCESS : MPI_ERR_SPAWN;
    }
}

int dpm_spawn(struct comm *comm, int root, const struct spawn_order *order, int **codes,
              size_t *code_count, struct comm **intercomm)
{
    struct launch launch = {
        .meeting = {.comm = comm, .leader = root, .swap = swap_with_children},
        .order = order,
    };
    int error = meeting_hold(&launch.meeting, intercomm);
    if (!error && *intercomm)
        (*intercomm)->connection = &spawned_by_us;
    struct buffer *minutes = &launch.meeting.minutes;
    if (codes)
        list_codes(reader_of(minutes->data, minutes->size), codes, code_count);
    buffer_free(minutes);
    return error;
}

struct comm *dpm_parent(void)
{
    return parent;
}

int dpm_disconnect(struct comm *comm)
{
    /* Deleting attributes calls the user, who may still send. */
    bool was_parent = comm == parent;
    int error = comm_free(comm_hold(comm));
    if (!error) {
        context_close(comm->context);
        pml_flush(comm->context);
        if (was_parent)
            rte_detached();
    }
    comm_release(comm);
    return error;
}

static int meet_parents(void)
{
    if (!rte_self.parent_port)
        return MPI_SUCCESS;
    struct comm *world = handle_find(HANDLE_COMM, MPI_COMM_WORLD);
    int error = dpm_connect(world, 0, rte_self.parent_port, MPI_INFO_NULL, &parent);
    if (error)
        return failure(error, "cannot meet the parents: %s", failure_text());
    object_set_name(&parent->object, "MPI_COMM_PARENT");
    return MPI_SUCCESS;
}

static void close_doors(void)
{
    names_withdraw_all();
    port_close_all();
}

static void on_errhandler_changed(struct comm *comm)
{
    if (comm->connection == &spawned_by_us)
        rte_tolerate(roster_name(comm->remote, 0).job, tolerates_failure(comm));
}

static void on_freeing(struct comm *comm)
{
    if (comm == parent)
        parent = NULL;
}

const struct comm_hooks comm_hooks = {
    .initialized = meet_parents,
    .closing = close_doors,
    .errhandler_changed = on_errhandler_changed,
    .freeing = on_freeing,
};
