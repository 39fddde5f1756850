#include "mpi/coll/schedule.h"

#include "base/alloc.h"
#include "mpi/coll/step.h"
#include "mpi/link/peer.h"

enum {
    CACHE_LINE = 64,
    CHUNK_MIN = 16384,
};

struct chunk {
    struct chunk *next;
    size_t size;
};

/* Keeps the first error, whose cause has just been described. */
static SLOW_PATH void fail(struct schedule *schedule, int error)
{
    if (schedule->error)
        return;
    schedule->error = error;
    schedule->cause = xstrdup(failure_text());
}

int schedule_result(struct schedule *schedule)
{
    int error = schedule->error;
    if (error) {
        failure_describe("%s", schedule->cause);
        free(schedule->cause);
    }
    schedule->error = MPI_SUCCESS;
    schedule->lacks_data = false;
    return error;
}

/* A message that was too long is the caller's mistake here, and no reason for others to fail. */
static SLOW_PATH void fail_to_receive(struct schedule *schedule, int error, int source)
{
    if (!error)
        error = failure(MPI_ERR_PROC_ABORTED,
                        "rank %d could not do its part, because a process has gone", source);
    schedule->lacks_data |= error != MPI_ERR_TRUNCATE;
    fail(schedule, error);
}

static void check_receipt(struct schedule *schedule, int error, const struct status *status)
{
    if (unlikely(error || status->size == 0))
        fail_to_receive(schedule, error, status->source);
}

static struct transfer *add_transfer(struct schedule *schedule, bool receives)
{
    struct transfer *transfer = schedule->idle;
    if (transfer) {
        schedule->idle = transfer->next;
    } else if (schedule->own_transfers_used < SCHEDULE_OWN_TRANSFERS) {
        transfer = &schedule->own_transfers[schedule->own_transfers_used++];
        transfer->allocated = false;
    } else {
        transfer = xmalloc(sizeof *transfer);
        transfer->allocated = true;
        schedule->used_heap = true;
    }
    transfer->schedule = schedule;
    transfer->receives = receives;
    transfer->next = schedule->started;
    schedule->started = transfer;
    return transfer;
}

static void finish_transfers(struct schedule *schedule)
{
    while (schedule->started) {
        struct transfer *transfer = schedule->started;
        int error = request_wait(&transfer->request);
        if (transfer->receives)
            check_receipt(schedule, error, &transfer->request.status);
        else if (unlikely(error))
            fail(schedule, error);
        schedule->started = transfer->next;
        transfer->next = schedule->idle;
        schedule->idle = transfer;
    }
}

/* Which release a peer is of shows only when its link opens, so a request takes both tags along. */
static inline int tag_for(const struct schedule *schedule, const struct context *context, int rank)
{
    if (likely(schedule->tag == schedule->first_release_tag))
        return schedule->tag;
    const struct peer *peer = roster_peer(context->roster, rank);
    return peer->first_release ? schedule->first_release_tag : schedule->tag;
}

static ALWAYS_INLINE void send_now(struct schedule *schedule, struct context *context, int rank,
                                   const struct span *span)
{
    static const struct span nothing = {.layout = &layout_byte};
    if (unlikely(schedule->lacks_data))
        span = &nothing;
    int tag = tag_for(schedule, context, rank);
    if (pml_try_send(context, span, rank, tag))
        return;
    struct request *request = &add_transfer(schedule, false)->request;
    pml_isend(context, span, rank, tag, SEND_STANDARD, request);
    request->first_release_tag = schedule->first_release_tag;
}

static void receive_now(struct schedule *schedule, struct context *context, int rank,
                        const struct span *span)
{
    struct request *request = &add_transfer(schedule, true)->request;
    pml_irecv(context, span, rank, tag_for(schedule, context, rank), request);
    request->first_release_tag = schedule->first_release_tag;
}

static void copy_now(struct schedule *schedule, const struct span *from, const struct span *to)
{
    size_t size = span_size(from);
    if (unlikely(size > span_size(to))) {
        fail(schedule, failure(MPI_ERR_TRUNCATE, "%zu bytes are sent where there is room for %zu",
                               size, span_size(to)));
        size = span_size(to);
    }
    layout_copy(from->layout, from->base, to->layout, to->base, size);
}

/* A user's operator is never shown memory that nothing was received into. */
static void reduce_now(const struct schedule *schedule, const struct reducer *reducer,
                       const void *left, const void *right, const struct span *out)
{
    if (likely(!schedule->lacks_data))
        reducer_apply(reducer, left, right, out->base, out->count);
}

void schedule_take_step(struct schedule *schedule, const struct step *step,
                        const struct reducer *reducer)
{
    switch (step->kind) {
    case STEP_SEND:
        send_now(schedule, step->peer.context, step->peer.rank, &step->span);
        break;
    case STEP_RECEIVE:
        receive_now(schedule, step->peer.context, step->peer.rank, &step->span);
        break;
    case STEP_WAIT:
        finish_transfers(schedule);
        break;
    case STEP_COPY:
        copy_now(schedule, &step->source, &step->span);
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
        reduce_now(schedule, reducer, step->operands.left, step->operands.right, &step->span);
        break;
    }
}

static OUT_OF_LINE void record_transfer(struct schedule *schedule, enum step_kind kind,
                                        const struct team *team, int member,
                                        const struct span *span)
{
    struct step step = {kind, *span, .peer = {team->context, team_rank_in_context(team, member)}};
    nbc_add(schedule->nbc, &step, NULL);
}

void schedule_send(struct schedule *schedule, const struct team *team, int member,
                   const struct span *span)
{
    if (unlikely(span_size(span) == 0))
        return;
    if (schedule->nbc)
        record_transfer(schedule, STEP_SEND, team, member, span);
    else
        send_now(schedule, team->context, team_rank_in_context(team, member), span);
}

void schedule_receive(struct schedule *schedule, const struct team *team, int member,
                      const struct span *span)
{
    if (unlikely(span_size(span) == 0))
        return;
    if (schedule->nbc)
        record_transfer(schedule, STEP_RECEIVE, team, member, span);
    else
        receive_now(schedule, team->context, team_rank_in_context(team, member), span);
}

void schedule_wait(struct schedule *schedule)
{
    if (schedule->nbc)
        nbc_add(schedule->nbc, &(struct step){.kind = STEP_WAIT}, NULL);
    else if (schedule->started)
        finish_transfers(schedule);
}

void schedule_await(struct schedule *schedule, const struct team *team, int member,
                    const struct span *span)
{
    int rank = team_rank_in_context(team, member);
    bool tag_unknown = schedule->tag != schedule->first_release_tag &&
                       roster_peer(team->context->roster, rank)->state != PEER_OPEN;
    if (unlikely(schedule->nbc || span_size(span) == 0 || tag_unknown)) {
        schedule_receive(schedule, team, member, span);
        schedule_wait(schedule);
        return;
    }
    struct status status;
    int error =
        pml_recv(team->context, span, rank, tag_for(schedule, team->context, rank), &status);
    check_receipt(schedule, error, &status);
    if (schedule->started)
        finish_transfers(schedule);
}

void schedule_copy(struct schedule *schedule, const struct span *from, const struct span *to)
{
    if (from->base == to->base && from->layout == to->layout && from->count == to->count)
        return;
    if (schedule->nbc)
        nbc_add(schedule->nbc, &(struct step){STEP_COPY, *to, .source = *from}, NULL);
    else
        copy_now(schedule, from, to);
}

void schedule_pack(struct schedule *schedule, const struct span *data, size_t offset,
                   const struct span *bytes, bool unpacking)
{
    struct step step = {unpacking ? STEP_UNPACK : STEP_PACK, *data,
                        .packed = {bytes->base, offset, span_size(bytes)}};
    if (schedule->nbc)
        nbc_add(schedule->nbc, &step, NULL);
    else
        schedule_take_step(schedule, &step, NULL);
}

void schedule_reduce_locally(struct schedule *schedule, const struct reducer *reducer,
                             const void *left, const void *right, const struct span *out)
{
    if (unlikely(out->count == 0))
        return;
    if (schedule->nbc)
        nbc_add(schedule->nbc, &(struct step){STEP_REDUCE, *out, .operands = {left, right}},
                reducer);
    else
        reduce_now(schedule, reducer, left, right, out);
}

void *schedule_allocate_slowly(struct schedule *schedule, size_t size)
{
    struct chunk *chunk = *schedule->scratch.following;
    if (!chunk || chunk->size < size) {
        size_t room = max_size(size, CHUNK_MIN);
        struct chunk *added = xmalloc(sizeof *added + CACHE_LINE + room);
        *added = (struct chunk){.next = chunk, .size = room};
        chunk = *schedule->scratch.following = added;
        schedule->used_heap = true;
    }
    char *start = (char *)(chunk + 1);
    start += -(uintptr_t)start % CACHE_LINE;
    schedule->scratch = (struct scratch_mark){start + size, start + chunk->size, &chunk->next};
    return start;
}

/* An operator may assign whole structs, so there is room for their padding too. That is at most an
 * extent on each side, since a type's bounds may lie far from its data. */
void *schedule_allocate_elements(struct schedule *schedule, const struct span *model)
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
    return displace(schedule_allocate(schedule, (size_t)(high - low)), -low);
}

void schedule_free_heap(struct schedule *schedule)
{
    while (schedule->chunks) {
        struct chunk *chunk = schedule->chunks;
        schedule->chunks = chunk->next;
        free(chunk);
    }
    while (schedule->idle) {
        struct transfer *transfer = schedule->idle;
        schedule->idle = transfer->next;
        if (transfer->allocated)
            free(transfer);
    }
}
