#include "mpi/coll/schedule.h"

#include "base/alloc.h"
#include "mpi/coll/step.h"

enum {
    STEPS_AT_FIRST = 16
};

struct schedule {
    struct step *steps;
    size_t count;
    size_t capacity;
    struct reducer reducer;
    bool persistent;

    struct request *request;
    size_t next;
    size_t awaited;
    struct task task;
    struct plan plan;
};

static void on_transfer_done(struct request *request)
{
    struct schedule *schedule = container_of(request, struct transfer, request)->plan->schedule;
    if (--schedule->awaited == 0)
        progress_defer(&schedule->task);
}

/* Returns whether any transfer is unfinished. If so, the last to finish resumes the schedule. */
static bool suspend(struct schedule *schedule)
{
    for (struct transfer *transfer = schedule->plan.started; transfer; transfer = transfer->next) {
        if (!transfer->request.done) {
            transfer->request.on_done = on_transfer_done;
            schedule->awaited++;
        }
    }
    return schedule->awaited > 0;
}

/* No other step does: freeing a type or an operator calls nothing back. */
static bool calls_program(const struct schedule *schedule, const struct step *step)
{
    return step->kind == STEP_REDUCE && !schedule->reducer.kernel;
}

static void advance(struct task *task)
{
    struct schedule *schedule = container_of(task, struct schedule, task);
    for (; schedule->next < schedule->count; schedule->next++) {
        const struct step *step = &schedule->steps[schedule->next];
        if (step->kind == STEP_WAIT && suspend(schedule))
            return;
        if (calls_program(schedule, step) && progress_in_background()) {
            progress_defer_to_program(task);
            return;
        }
        plan_take_step(&schedule->plan, step, &schedule->reducer);
    }
    /* Finishing the request may free a persistent schedule, so that comes last. */
    struct request *request = schedule->request;
    int error = plan_result(&schedule->plan);
    if (!schedule->persistent)
        schedule_free(schedule);
    request_finish(request, error);
}

struct plan *schedule_create(struct coll *coll, bool persistent)
{
    struct schedule *schedule = xmalloc(sizeof *schedule);
    schedule->capacity = STEPS_AT_FIRST;
    schedule->steps = xmalloc(schedule->capacity * sizeof *schedule->steps);
    schedule->count = 0;
    schedule->reducer.op = NULL;
    schedule->persistent = persistent;
    schedule->awaited = 0;
    schedule->task.run = advance;
    list_init(&schedule->task.link);
    plan_open(&schedule->plan, coll, schedule, persistent);
    return &schedule->plan;
}

void schedule_add(struct schedule *schedule, const struct step *step, const struct reducer *reducer)
{
    if (schedule->count == schedule->capacity) {
        schedule->capacity *= 2;
        schedule->steps = xreallocarray(schedule->steps, schedule->capacity, sizeof *step);
    }
    schedule->steps[schedule->count++] = *step;
    if (step->kind != STEP_WAIT)
        layout_hold(step->span.layout);
    if (step->kind == STEP_COPY)
        layout_hold(step->source.layout);
    if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
        context_hold(step->peer.context);
    if (reducer && !schedule->reducer.op) {
        /* Its type is held already: the step's span has that layout. */
        schedule->reducer = *reducer;
        op_hold(reducer->op);
    }
}

void schedule_start(struct schedule *schedule, struct request *request)
{
    request_start(request);
    schedule->request = request;
    schedule->next = 0;
    advance(&schedule->task);
}

void schedule_free(struct schedule *schedule)
{
    for (const struct step *step = schedule->steps; step < schedule->steps + schedule->count;
         step++) {
        if (step->kind != STEP_WAIT)
            layout_release(step->span.layout);
        if (step->kind == STEP_COPY)
            layout_release(step->source.layout);
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
            context_release(step->peer.context);
    }
    if (schedule->reducer.op)
        op_release(schedule->reducer.op);
    plan_free_heap(&schedule->plan);
    free(schedule->steps);
    free(schedule);
}
