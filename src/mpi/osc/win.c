#include "mpi/osc/win.h"

#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/construct.h"

#include <limits.h>

static struct map by_context;

static void hear(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct win *win = map_get(&by_context, &frame->context, sizeof frame->context);
    if (win && frame->kind < WINDOW_DATA)
        service_hear(&win->service, peer, frame, payload);
    else if (win)
        targets_hear(&win->targets, frame, payload);
}

static void sweep(struct task *unused)
{
    (void)unused;
    map_each(entry, &by_context)
        targets_sweep(&((struct win *)entry->value)->targets);
}

static struct task sweeper = {.link = LIST_INIT(sweeper.link), .run = sweep};

static void destroy(struct win *win)
{
    uint64_t id = win->comm->context->id;
    map_remove(&by_context, &id, sizeof id);
    service_end(&win->service);
    targets_destroy(&win->targets);
    sites_destroy(&win->sites);
    map_clear(&win->epochs.openings, NULL);
    free(win->epochs.access.targets);
    free(win->epochs.exposure.targets);
    comm_disown(win->comm);
    object_retire(&win->object, MPI_WIN_NULL);
    object_destroy(&win->object);
    free(win);
}

int win_create(struct comm *comm, const struct site_plan *plan, struct win **made)
{
    for (int kind = WINDOW_BATCH; kind < WINDOW_FRAME_END; kind++)
        frames_register((uint8_t)kind, hear);
    frames_on_departure(&sweeper);

    struct win *win = xcalloc(1, sizeof *win);
    object_init(&win->object, HANDLE_WIN, NULL, &errors_are_fatal);
    win->comm = comm_create_private(comm, &win->object);
    win->flavor = plan->flavor;
    win->epochs.known_open = MPI_PROC_NULL;
    win->service = (struct service){
        .comm = win->comm,
        .sites = &win->sites,
        .dynamic = plan->flavor == MPI_WIN_FLAVOR_DYNAMIC,
    };
    win->told.size = plan->dimensions.size;
    win->told.unit = plan->dimensions.unit > INT_MAX ? MPI_UNDEFINED : (int)plan->dimensions.unit;
    win->told.flavor = face_flavor_out(plan->flavor);
    win->told.model = face_memory_model_out(MPI_WIN_UNIFIED);
    targets_init(&win->targets, win->comm);
    map_put(&by_context, &win->comm->context->id, sizeof(uint64_t), win);

    int error = sites_create(&win->sites, &win->comm->coll, plan);
    if (error)
        destroy(win);
    else
        *made = win;
    return error;
}

/* Its barrier is of the kind that windows_close starts, in case other ranks leave it to that. */
int win_free(struct win *win)
{
    struct request barrier;
    targets_flush(&win->targets, false);
    coll_barrier(&win->comm->coll, &barrier);
    TRY(request_wait(&barrier));
    destroy(win);
    return MPI_SUCCESS;
}

/* The barriers run together, since ranks need not hold their windows in one order. */
void windows_close(void)
{
    size_t count = by_context.count;
    struct closing {
        struct win *win;
        struct request barrier;
    } *closings = xcalloc(count, sizeof *closings);
    struct closing *next = closings;
    map_each(entry, &by_context)
        next++->win = entry->value;
    for (size_t i = 0; i < count; i++) {
        targets_flush(&closings[i].win->targets, true);
        coll_barrier(&closings[i].win->comm->coll, &closings[i].barrier);
    }
    for (size_t i = 0; i < count; i++) {
        request_wait(&closings[i].barrier);
        destroy(closings[i].win);
    }
    free(closings);
}
