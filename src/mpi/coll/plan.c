#include "mpi/coll/plan.h"

#include "base/alloc.h"
#include "mpi/coll/step.h"

enum {
    CACHE_LINE = 64,
    CHUNK_MIN = 16384,
};

struct chunk {
    struct chunk *next;
    size_t size;
};

/* Keeps the first error, whose cause has just been described. */
static SLOW_PATH void fail(struct plan *plan, int error)
{
    if (plan->error)
        return;
    plan->error = error;
    plan->cause = xstrdup(failure_text());
}

int plan_result(struct plan *plan)
{
    int error = plan->error;
    if (error) {
        failure_describe("%s", plan->cause);
        free(plan->cause);
    }
    plan->error = MPI_SUCCESS;
    plan->spoilt = false;
    return error;
}

/* A message that was too long is the caller's mistake here, and no reason for others to fail. */
static SLOW_PATH void fail_to_receive(struct plan *plan, int error, int source)
{
    if (!error)
        error = failure(MPI_ERR_PROC_ABORTED,
                        "rank %d could not do its part, because a process has gone", source);
    plan->spoilt |= error != MPI_ERR_TRUNCATE;
    fail(plan, error);
}

static void check_receipt(struct plan *plan, int error, const struct status *status)
{
    if (unlikely(error || status->size == 0))
        fail_to_receive(plan, error, status->source);
}

static struct transfer *add_transfer(struct plan *plan, bool receives)
{
    struct transfer *transfer = plan->idle;
    if (transfer) {
        plan->idle = transfer->next;
    } else if (plan->own_transfers_used < PLAN_OWN_TRANSFERS) {
        transfer = &plan->own_transfers[plan->own_transfers_used++];
        transfer->allocated = false;
    } else {
        transfer = xmalloc(sizeof *transfer);
        transfer->allocated = true;
        plan->used_heap = true;
    }
    transfer->plan = plan;
    transfer->receives = receives;
    transfer->next = plan->started;
    plan->started = transfer;
    return transfer;
}

static void finish_transfers(struct plan *plan)
{
    while (plan->started) {
        struct transfer *transfer = plan->started;
        int error = request_wait(&transfer->request);
        if (transfer->receives)
            check_receipt(plan, error, &transfer->request.status);
        else if (unlikely(error))
            fail(plan, error);
        plan->started = transfer->next;
        transfer->next = plan->idle;
        plan->idle = transfer;
    }
}

static ALWAYS_INLINE void send_now(struct plan *plan, struct context *context, int rank,
                                   const struct span *span)
{
    static const struct span nothing = {.layout = &layout_byte};
    if (unlikely(plan->spoilt))
        span = &nothing;
    if (!pml_try_send(context, span, rank, plan->tag))
        pml_isend(context, span, rank, plan->tag, SEND_STANDARD,
                  &add_transfer(plan, false)->request);
}

static void receive_now(struct plan *plan, struct context *context, int rank,
                        const struct span *span)
{
    pml_irecv(context, span, rank, plan->tag, &add_transfer(plan, true)->request);
}

static void copy_now(struct plan *plan, const struct span *from, const struct span *to)
{
    size_t size = span_size(from);
    if (unlikely(size > span_size(to))) {
        fail(plan, failure(MPI_ERR_TRUNCATE, "%zu bytes are sent where there is room for %zu", size,
                           span_size(to)));
        size = span_size(to);
    }
    layout_copy(from->layout, from->base, to->layout, to->base, size);
}

/* A user's operator is never shown memory that nothing was received into. */
static void reduce_now(const struct plan *plan, const struct reducer *reducer, const void *left,
                       const void *right, const struct span *out)
{
    if (likely(!plan->spoilt))
        reducer_apply(reducer, left, right, out->base, out->count);
}

void plan_take_step(struct plan *plan, const struct step *step, const struct reducer *reducer)
{
    switch (step->kind) {
    case STEP_SEND:
        send_now(plan, step->peer.context, step->peer.rank, &step->span);
        break;
    case STEP_RECEIVE:
        receive_now(plan, step->peer.context, step->peer.rank, &step->span);
        break;
    case STEP_WAIT:
        finish_transfers(plan);
        break;
    case STEP_COPY:
        copy_now(plan, &step->source, &step->span);
        break;
    case STEP_PACK:
        layout_pack(step->span.layout, step->span.base, step->packed.offset, step->packed.size,
                    step->packed.bytes);
        break;
    case STEP_UNPACK:
        layout_unpack(step->span.layout, step->span.base, step->packed.offset, step->packed.size,
                      step->packed.bytes);
        break;
    case STEP_REDUCE:
        reduce_now(plan, reducer, step->operands.left, step->operands.right, &step->span);
        break;
    }
}

static OUT_OF_LINE void record_transfer(struct plan *plan, enum step_kind kind,
                                        const struct team *team, int member,
                                        const struct span *span)
{
    struct step step = {kind, *span, .peer = {team->context, team_rank_in_context(team, member)}};
    schedule_add(plan->schedule, &step, NULL);
}

void plan_send(struct plan *plan, const struct team *team, int member, const struct span *span)
{
    if (unlikely(span_size(span) == 0))
        return;
    if (plan->schedule)
        record_transfer(plan, STEP_SEND, team, member, span);
    else
        send_now(plan, team->context, team_rank_in_context(team, member), span);
}

void plan_receive(struct plan *plan, const struct team *team, int member, const struct span *span)
{
    if (unlikely(span_size(span) == 0))
        return;
    if (plan->schedule)
        record_transfer(plan, STEP_RECEIVE, team, member, span);
    else
        receive_now(plan, team->context, team_rank_in_context(team, member), span);
}

void plan_wait(struct plan *plan)
{
    if (plan->schedule)
        schedule_add(plan->schedule, &(struct step){.kind = STEP_WAIT}, NULL);
    else if (plan->started)
        finish_transfers(plan);
}

void plan_await(struct plan *plan, const struct team *team, int member, const struct span *span)
{
    if (unlikely(plan->schedule || span_size(span) == 0)) {
        plan_receive(plan, team, member, span);
        plan_wait(plan);
        return;
    }
    struct status status;
    int error =
        pml_recv(team->context, span, team_rank_in_context(team, member), plan->tag, &status);
    check_receipt(plan, error, &status);
    if (plan->started)
        finish_transfers(plan);
}

void plan_copy(struct plan *plan, const struct span *from, const struct span *to)
{
    if (from->base == to->base && from->layout == to->layout && from->count == to->count)
        return;
    if (plan->schedule)
        schedule_add(plan->schedule, &(struct step){STEP_COPY, *to, .source = *from}, NULL);
    else
        copy_now(plan, from, to);
}

void plan_pack(struct plan *plan, const struct span *data, size_t offset, const struct span *bytes,
               bool unpacking)
{
    struct step step = {unpacking ? STEP_UNPACK : STEP_PACK, *data,
                        .packed = {bytes->base, offset, span_size(bytes)}};
    if (plan->schedule)
        schedule_add(plan->schedule, &step, NULL);
    else
        plan_take_step(plan, &step, NULL);
}

void plan_reduce_locally(struct plan *plan, const struct reducer *reducer, const void *left,
                         const void *right, const struct span *out)
{
    if (unlikely(out->count == 0))
        return;
    if (plan->schedule)
        schedule_add(plan->schedule, &(struct step){STEP_REDUCE, *out, .operands = {left, right}},
                     reducer);
    else
        reduce_now(plan, reducer, left, right, out);
}

void *plan_allocate_slowly(struct plan *plan, size_t size)
{
    struct chunk *chunk = *plan->scratch.following;
    if (!chunk || chunk->size < size) {
        size_t room = max_size(size, CHUNK_MIN);
        struct chunk *added = xmalloc(sizeof *added + CACHE_LINE + room);
        *added = (struct chunk){.next = chunk, .size = room};
        chunk = *plan->scratch.following = added;
        plan->used_heap = true;
    }
    char *start = (char *)(chunk + 1);
    start += -(uintptr_t)start % CACHE_LINE;
    plan->scratch = (struct scratch_mark){start + size, start + chunk->size, &chunk->next};
    return start;
}

/* An operator may assign whole structs, so there is room for their padding too. That is at most an
 * extent on each side, since a type's bounds may lie far from its data. */
void *plan_allocate_elements(struct plan *plan, const struct span *model)
{
    const struct layout *layout = model->layout;
    int64_t step = llabs(layout->extent);
    int64_t before = layout->true_lower_bound - layout->lower_bound;
    int64_t after = layout->extent - before - layout->true_extent;
    int64_t low = layout->true_lower_bound - (before > 0 && before <= step ? before : 0);
    int64_t high = layout->true_lower_bound + layout->true_extent;
    high += after > 0 && after <= step ? after : 0;

    int64_t others = model->count > 0 ? (model->count - 1) * step : 0;
    low -= layout->extent < 0 ? others : 0;
    high += layout->extent < 0 ? 0 : others;
    low &= -(int64_t)SCRATCH_ALIGNMENT;
    return displace(plan_allocate(plan, (size_t)(high - low)), -low);
}

void plan_free_heap(struct plan *plan)
{
    while (plan->chunks) {
        struct chunk *chunk = plan->chunks;
        plan->chunks = chunk->next;
        free(chunk);
    }
    while (plan->idle) {
        struct transfer *transfer = plan->idle;
        plan->idle = transfer->next;
        if (transfer->allocated)
            free(transfer);
    }
}
