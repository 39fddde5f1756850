#include "mpi/coll/nbc.h"

#include "base/alloc.h"
#include "mpi/coll/step.h"

enum {
    STEPS_AT_FIRST = 16
};

struct nbc {
    struct step *steps;
    size_t count;
    size_t capacity;
    struct reducer reducer;
    bool persistent;

    struct request *request;
    size_t next;
    size_t awaited;
    struct task task;
    struct schedule schedule;
};

static void on_transfer_done(struct request *request)
{
    struct nbc *nbc = container_of(request, struct transfer, request)->schedule->nbc;
    if (--nbc->awaited == 0)
        progress_defer(&nbc->task);
}

/* Returns whether any transfer is unfinished. If so, the last to finish resumes the NBC. */
static bool suspend(struct nbc *nbc)
{
    for (struct transfer *transfer = nbc->schedule.started; transfer; transfer = transfer->next) {
        if (!transfer->request.done) {
            transfer->request.on_done = on_transfer_done;
            nbc->awaited++;
        }
    }
    return nbc->awaited > 0;
}

/* No other step does: freeing a type or an operator calls nothing back. */
static bool calls_program(const struct nbc *nbc, const struct step *step)
{
    return step->kind == STEP_REDUCE && !nbc->reducer.kernel;
}

static void advance(struct task *task)
{
    struct nbc *nbc = container_of(task, struct nbc, task);
    for (; nbc->next < nbc->count; nbc->next++) {
        const struct step *step = &nbc->steps[nbc->next];
        if (step->kind == STEP_WAIT && suspend(nbc))
            return;
        if (calls_program(nbc, step) && progress_in_background()) {
            progress_defer_to_program(task);
            return;
        }
        schedule_take_step(&nbc->schedule, step, &nbc->reducer);
    }
    /* Finishing the request may free a persistent NBC, so that comes last. */
    struct request *request = nbc->request;
    int error = schedule_result(&nbc->schedule);
    if (!nbc->persistent)
        nbc_free(nbc);
    request_finish(request, error);
}

struct schedule *nbc_create(struct coll *coll, enum form form)
{
    struct nbc *nbc = xmalloc(sizeof *nbc);
    nbc->capacity = STEPS_AT_FIRST;
    nbc->steps = xmalloc(nbc->capacity * sizeof *nbc->steps);
    nbc->count = 0;
    nbc->reducer.op = NULL;
    nbc->persistent = form == FORM_PERSISTENT;
    nbc->awaited = 0;
    nbc->task.run = advance;
    list_init(&nbc->task.link);
    schedule_open(&nbc->schedule, coll, form, nbc);
    return &nbc->schedule;
}

void nbc_add(struct nbc *nbc, const struct step *step, const struct reducer *reducer)
{
    if (nbc->count == nbc->capacity) {
        nbc->capacity *= 2;
        nbc->steps = xreallocarray(nbc->steps, nbc->capacity, sizeof *step);
    }
    nbc->steps[nbc->count++] = *step;
    if (step->kind != STEP_WAIT)
        layout_hold(step->span.layout);
    if (step->kind == STEP_COPY)
        layout_hold(step->source.layout);
    if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
        context_hold(step->peer.context);
    if (reducer && !nbc->reducer.op) {
        /* Its type is held already: the step's span has that layout. */
        nbc->reducer = *reducer;
        op_hold(reducer->op);
    }
}

void nbc_start(struct nbc *nbc, struct request *request)
{
    request_start(request);
    nbc->request = request;
    nbc->next = 0;
    advance(&nbc->task);
}

void nbc_free(struct nbc *nbc)
{
    for (const struct step *step = nbc->steps; step < nbc->steps + nbc->count; step++) {
        if (step->kind != STEP_WAIT)
            layout_release(step->span.layout);
        if (step->kind == STEP_COPY)
            layout_release(step->source.layout);
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
            context_release(step->peer.context);
    }
    if (nbc->reducer.op)
        op_release(nbc->reducer.op);
    schedule_free_heap(&nbc->schedule);
    free(nbc->steps);
    free(nbc);
}
