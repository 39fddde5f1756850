#include "mpi/io/errand.h"

#include "base/alloc.h"
#include "mpi/coll/schedule.h"
#include "mpi/progress/lock.h"

#include <string.h>

/* A message, or a collective. A collective cannot be cancelled, so it has room of its own for its
 * data, and on a broken file it is left behind. */
struct leg {
    struct request request;
    struct errand *errand; /* NULL once nobody waits for it */
    struct list link;
    void *room;
    bool receives;
};

static void free_leg(struct leg *leg)
{
    free(leg->room);
    free(leg);
}

static void wake(struct errand *errand)
{
    if (--errand->awaited > 0)
        return;
    if (errand->end)
        progress_defer(&errand->task);
    else
        progress_announce_to(errand);
}

static void on_leg_done(struct request *request)
{
    struct leg *leg = container_of(request, struct leg, request);
    if (leg->errand)
        wake(leg->errand);
    else
        free_leg(leg);
}

/* Breaking */

static void lose(struct errand *errand)
{
    errand->lost = true;
    errand_note(errand, failure(MPI_ERR_PROC_ABORTED, "%s", errand->file->breakage));
}

/* A message is still waited for, since its buffer may be the program's. */
static void interrupt(struct errand *errand)
{
    list_each_safe(leg, &errand->transfers, struct leg, link) {
        if (leg->request.done)
            continue;
        lose(errand);
        if (leg->room) {
            list_remove(&leg->link);
            leg->errand = NULL;
            wake(errand);
        } else {
            pml_cancel(&leg->request);
        }
    }
    if (errand->parked) {
        lose(errand);
        errand_resume(errand);
    }
}

static void break_here(struct file *file, const char *cause)
{
    if (file->breakage)
        return;
    file->breakage = xstrndup(cause, MPI_MAX_ERROR_STRING - 1);
    list_each(errand, &file->errands, struct errand, link)
        interrupt(errand);
}

static void tell_of_breakage(struct file *file, int rank)
{
    struct leg *leg = xcalloc(1, sizeof *leg);
    leg->room = xstrdup(file->breakage);
    struct span text = span_of_bytes(leg->room, strlen(leg->room));
    pml_isend(file->context, &text, rank, TAG_BREAKAGE, SEND_STANDARD, &leg->request);
    if (leg->request.done)
        free_leg(leg);
    else
        leg->request.on_done = on_leg_done;
}

/* The launcher tells everyone of a death, but only its two ends know of a link that has failed. So
 * the news goes to rank 0, and from there to all. */
static void break_everywhere(struct file *file, const char *cause)
{
    if (file->breakage)
        return;
    break_here(file, cause);
    if (file->comm->rank != 0)
        tell_of_breakage(file, 0);
    for (int rank = 1; file->comm->rank == 0 && rank < file->comm->size; rank++)
        tell_of_breakage(file, rank);
}

struct watch {
    struct errand errand;
    char cause[MPI_MAX_ERROR_STRING];
};

static void end_watch(struct errand *errand)
{
    struct watch *watch = container_of(errand, struct watch, errand);
    break_everywhere(errand->file, watch->cause);
    errand_finish(errand);
    free(watch);
}

/* A receive from any source fails when any member dies. */
void errands_watch(struct file *file)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    errand_init(&watch->errand, file, end_watch);
    errand_receive(&watch->errand, MPI_ANY_SOURCE, TAG_BREAKAGE,
                   span_of_bytes(watch->cause, sizeof watch->cause - 1));
    errand_start(&watch->errand);
}

static bool engine_has_none(void *file)
{
    list_each(errand, &((struct file *)file)->errands, struct errand, link) {
        if (errand->end)
            return false;
    }
    return true;
}

void errands_stop(struct file *file)
{
    break_here(file, "the file has been closed");
    progress_wait(engine_has_none, file);
}

/* Taking steps */

static void collect(struct errand *errand)
{
    free(errand->heard);
    errand->heard = NULL;
    for (struct list *link; (link = list_shift(&errand->transfers));) {
        struct leg *leg = container_of(link, struct leg, link);
        if (request_result(&leg->request)) {
            break_everywhere(errand->file, failure_text());
            lose(errand);
        }
        if (leg->receives)
            errand->received = leg->request.status;
        if (leg->room)
            errand->heard = leg->room;
        free(leg);
    }
}

/* Returns false if there is none. */
static bool take_step(struct errand *errand)
{
    collect(errand);
    errand_step *step = errand->lost ? NULL : errand->next;
    errand->next = NULL;
    if (step)
        step(errand);
    return step != NULL;
}

void errand_start(struct errand *errand)
{
    while (errand->awaited == 0 && list_empty(&errand->task.link)) {
        if (!take_step(errand)) {
            errand->end(errand);
            return;
        }
    }
}

static void go_on(struct task *task)
{
    errand_start(container_of(task, struct errand, task));
}

static bool is_ready(void *errand)
{
    return ((struct errand *)errand)->awaited == 0;
}

void errand_wait(struct errand *errand)
{
    do
        progress_wait_on(errand, is_ready, errand);
    while (take_step(errand));
}

void errand_init(struct errand *errand, struct file *file, errand_step *end)
{
    *errand = (struct errand){.file = file_hold(file), .end = end, .task.run = go_on};
    list_init(&errand->transfers);
    list_init(&errand->task.link);
    list_append(&file->errands, &errand->link);
}

int errand_result(const struct errand *errand)
{
    return errand->error ? failure(errand->error, "%s", errand->cause) : MPI_SUCCESS;
}

int errand_finish(struct errand *errand)
{
    list_remove(&errand->link);
    progress_announce();
    file_release(errand->file);
    int error = errand_result(errand);
    free(errand->cause);
    free(errand->heard);
    return error;
}

void errand_note(struct errand *errand, int error)
{
    if (!error || errand->error)
        return;
    errand->error = error;
    errand->cause = xstrdup(failure_text());
}

void errand_note_from(struct errand *errand, int rank, int error, const char *cause)
{
    if (error)
        errand_note(errand, failure(error, "on rank %d of the file: %s", rank, cause));
}

/* Transfers */

/* Returns NULL if the file is broken. */
static struct leg *add_leg(struct errand *errand)
{
    if (errand->file->breakage) {
        lose(errand);
        return NULL;
    }
    struct leg *leg = xcalloc(1, sizeof *leg);
    leg->errand = errand;
    list_append(&errand->transfers, &leg->link);
    return leg;
}

static struct leg *add_collective(struct errand *errand, size_t room)
{
    struct leg *leg = add_leg(errand);
    if (leg)
        leg->room = xcalloc(1, room);
    return leg;
}

static void await(struct leg *leg)
{
    if (leg->request.done)
        return;
    leg->request.on_done = on_leg_done;
    leg->errand->awaited++;
}

void errand_send(struct errand *errand, int rank, int tag, struct span span)
{
    struct leg *leg = add_leg(errand);
    if (!leg)
        return;
    pml_isend(errand->file->context, &span, rank, tag, SEND_STANDARD, &leg->request);
    await(leg);
}

void errand_receive(struct errand *errand, int rank, int tag, struct span span)
{
    struct leg *leg = add_leg(errand);
    if (!leg)
        return;
    leg->receives = true;
    pml_irecv(errand->file->context, &span, rank, tag, &leg->request);
    await(leg);
}

void errand_allgather(struct errand *errand, const void *mine, size_t size)
{
    struct comm *comm = errand->file->comm;
    struct leg *leg = add_collective(errand, size * (size_t)comm->size);
    if (!leg)
        return;
    memcpy((char *)leg->room + size * (size_t)comm->rank, mine, size);
    coll_allgather(&comm->coll, MPI_IN_PLACE, size, leg->room, &leg->request);
    await(leg);
}

void errand_alltoall(struct errand *errand, const void *each, size_t size)
{
    struct comm *comm = errand->file->comm;
    size_t all = size * (size_t)comm->size;
    struct leg *leg = add_collective(errand, 2 * all);
    if (!leg)
        return;
    const char *out = memcpy((char *)leg->room + all, each, all);
    coll_alltoall(&comm->coll, out, size, leg->room, &leg->request);
    await(leg);
}

void errand_maximum(struct errand *errand, const int64_t *values, int count)
{
    struct leg *leg = add_collective(errand, (size_t)count * sizeof *values);
    if (!leg)
        return;
    memcpy(leg->room, values, (size_t)count * sizeof *values);
    coll_allreduce(&errand->file->comm->coll, MPI_IN_PLACE, leg->room, count, MPI_INT64_T, MPI_MAX,
                   &leg->request);
    await(leg);
}

void errand_bcast(struct errand *errand, const void *data, size_t size, int root)
{
    struct leg *leg = add_collective(errand, size);
    if (!leg)
        return;
    coll_bcast(&errand->file->comm->coll, memcpy(leg->room, data, size), size, root, &leg->request);
    await(leg);
}

/* Pausing */

void errand_park(struct errand *errand)
{
    if (errand->file->breakage) {
        lose(errand);
        return;
    }
    errand->parked = true;
    errand->awaited++;
}

void errand_resume(struct errand *errand)
{
    if (!errand->parked)
        return;
    errand->parked = false;
    wake(errand);
}

/* A task that defers itself runs again in the same turn, so those that yield wait for a poll. */
static struct list yielded = LIST_INIT(yielded);

static bool poll_yielded(struct poller *poller)
{
    (void)poller;
    bool any = !list_empty(&yielded);
    for (struct list *link; (link = list_shift(&yielded));)
        progress_defer(container_of(link, struct task, link));
    return any;
}

static int arm_yielded(struct poller *poller)
{
    (void)poller;
    return POLL_WHEN_TOUCHED;
}

void errand_yield(struct errand *errand)
{
    static const struct poller_operations operations = {.poll = poll_yielded, .arm = arm_yielded};
    static struct poller poller;
    if (!errand->end)
        return;
    if (!poller.operations)
        poller_init(&poller, &operations);
    list_append(&yielded, &errand->task.link);
    poller_touch(&poller);
}

void errand_yield_to_program(struct errand *errand)
{
    if (progress_in_background())
        progress_defer_to_program(&errand->task);
}

void errand_leave(const struct errand *errand)
{
    if (!errand->end)
        lock_leave();
}

void errand_return(const struct errand *errand)
{
    if (!errand->end)
        lock_enter();
}
