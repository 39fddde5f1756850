#include "mpi/osc/target.h"

#include "base/alloc.h"
#include "mpi/call/check.h"
#include "mpi/link/connect.h"

/* Frames spend no credit, so these bound what either end may have to queue. */
enum {
    LOAD_PER_CONFIRMATION = 128 << 10,
    CONFIRMATIONS_MAX = 4,
};

static void send_batches(struct task *task)
{
    struct targets *targets = container_of(task, struct targets, sender);
    while (!list_empty(&targets->unsent))
        target_send_batch(list_first(&targets->unsent, struct target, in_unsent), 0);
}

void targets_init(struct targets *targets, struct comm *comm)
{
    *targets = (struct targets){
        .comm = comm,
        .pendings.all = LIST_INIT(targets->pendings.all),
        .unsent = LIST_INIT(targets->unsent),
        .unconfirmed = LIST_INIT(targets->unconfirmed),
        .locked = LIST_INIT(targets->locked),
        .sender = {.link = LIST_INIT(targets->sender.link), .run = send_batches},
    };
}

static void free_target(void *argument)
{
    struct target *target = argument;
    buffer_free(&target->batch);
    free(target->key);
    free(target);
}

void targets_destroy(struct targets *targets)
{
    list_remove(&targets->sender.link);
    map_clear(&targets->by_rank, free_target);
    free(targets->pendings.verdict.text);
}

struct target *target_find(const struct targets *targets, int rank)
{
    return map_get(&targets->by_rank, &rank, sizeof rank);
}

struct target *target_of(struct targets *targets, int rank)
{
    struct target *target = target_find(targets, rank);
    if (target)
        return target;
    target = xmalloc(sizeof *target);
    *target = (struct target){
        .targets = targets,
        .peer = roster_peer(targets->comm->group, rank),
        .rank = rank,
        .in_locked = LIST_INIT(target->in_locked),
        .in_unsent = LIST_INIT(target->in_unsent),
        .in_unconfirmed = LIST_INIT(target->in_unconfirmed),
        .replies = LIST_INIT(target->replies),
        .asides = LIST_INIT(target->asides),
    };
    map_put(&targets->by_rank, &rank, sizeof rank, target);
    return target;
}

int target_check(const struct target *target)
{
    return likely(target->peer->state != PEER_GONE) ? MPI_SUCCESS : peer_failure(target->peer);
}

/* A message fails by itself. */
static void abandon_if_gone(struct target *target)
{
    int error = target_check(target);
    if (!error)
        return;
    for (struct pending *pending; (pending = pending_first(&target->replies));)
        pending_finish(pending, error);
    list_each_safe(pending, &target->asides, struct pending, in_target) {
        if (pending->kind != PENDING_MESSAGE)
            pending_finish(pending, error);
    }
    target->confirmations = 0;
    progress_announce();
}

void targets_sweep(struct targets *targets)
{
    map_each(entry, &targets->by_rank)
        abandon_if_gone(entry->value);
}

/* Sending */

char *target_extend_batch(struct target *target, size_t size)
{
    if (list_empty(&target->in_unsent)) {
        list_append(&target->targets->unsent, &target->in_unsent);
        progress_defer(&target->targets->sender);
    }
    char *place = buffer_reserve(&target->batch, size);
    target->batch.size += size;
    target->load += size;
    return place;
}

void target_expect_confirmation(struct target *target)
{
    if (list_empty(&target->in_unconfirmed))
        list_append(&target->targets->unconfirmed, &target->in_unconfirmed);
}

void target_send_batch(struct target *target, int flags)
{
    struct targets *targets = target->targets;
    if (flags & BATCH_CONFIRM) {
        pending_add(&targets->pendings, &target->replies, PENDING_CONFIRMATION, NULL);
        list_remove(&target->in_unconfirmed);
        target->confirmations++;
        target->load = 0;
        target->unchecked = false;
    }
    if (target->batch.size > 0 || flags)
        window_send(targets->comm, target->peer, WINDOW_BATCH, flags, target->batch.data,
                    target->batch.size);
    buffer_free(&target->batch);
    list_remove(&target->in_unsent);
    abandon_if_gone(target);
}

static bool has_room(void *target)
{
    return ((struct target *)target)->confirmations < CONFIRMATIONS_MAX;
}

int target_await_room(struct target *target)
{
    if (target->load >= LOAD_PER_CONFIRMATION) {
        target_send_batch(target, BATCH_CONFIRM);
        progress_wait(has_room, target);
    }
    return target_check(target);
}

/* Synchronising */

void target_flush(struct target *target, bool both_ends)
{
    bool asks = both_ends && !list_empty(&target->in_unconfirmed);
    target_send_batch(target, asks ? BATCH_CONFIRM : 0);
    pendings_await_list(&target->targets->pendings, &target->asides);
    pendings_await_list(&target->targets->pendings, &target->replies);
}

void targets_flush(struct targets *targets, bool both_ends)
{
    while (both_ends && !list_empty(&targets->unconfirmed))
        target_send_batch(list_first(&targets->unconfirmed, struct target, in_unconfirmed),
                          BATCH_CONFIRM);
    send_batches(&targets->sender);
    pendings_await_all(&targets->pendings);
}

static bool has_answered(void *argument)
{
    const struct target *target = argument;
    return target->grant != GRANT_ASKED || target->peer->state == PEER_GONE;
}

int target_lock(struct target *target, bool exclusive)
{
    while (target->grant != GRANT_HELD) {
        if (target->grant == GRANT_NONE)
            target_tell(target, WINDOW_LOCK, exclusive);
        target->grant = GRANT_ASKED;
        progress_wait(has_answered, target);
        TRY(target_check(target));
        if (target->grant == GRANT_NONE)
            TRY(verdict_take(&target->targets->pendings.verdict));
    }
    return MPI_SUCCESS;
}

/* What does not go in frames must be over before a frame ends the epoch. */
void target_start_unlock(struct target *target)
{
    pendings_await_list(&target->targets->pendings, &target->asides);
    target->grant = GRANT_NONE;
    list_remove(&target->in_locked);
    target_send_batch(target, BATCH_UNLOCK | BATCH_CONFIRM);
}

void targets_start_unlock(struct targets *targets)
{
    while (!list_empty(&targets->locked))
        target_start_unlock(list_first(&targets->locked, struct target, in_locked));
}

/* The notice follows the batch, so a confirmation could only bring a refusal. */
void target_complete(struct target *target)
{
    pendings_await_list(&target->targets->pendings, &target->asides);
    target_send_batch(target, target->unchecked ? BATCH_CONFIRM : 0);
    target_tell(target, WINDOW_COMPLETED, 0);
}

bool target_has_notice(struct target *target, enum notice notice)
{
    if (target->notices[notice] > 0 || target->peer->state == PEER_GONE)
        return true;
    peer_watch(target->peer);
    peer_touch(target->peer);
    return false;
}

struct awaited {
    const struct target *target;
    enum notice notice;
};

static bool has_come(void *argument)
{
    const struct awaited *awaited = argument;
    const struct target *target = awaited->target;
    return target->notices[awaited->notice] > 0 || target->peer->state == PEER_GONE;
}

int target_take_notice(struct target *target, enum notice notice)
{
    if (!target_has_notice(target, notice))
        progress_wait(has_come, &(struct awaited){target, notice});
    if (target->notices[notice] == 0)
        return target_check(target);
    target->notices[notice]--;
    return MPI_SUCCESS;
}

/* Hearing */

/* The next so many bytes that were asked for have come; or there is an error, and they will not. */
static void fill(struct target *target, const char *data, size_t size, int error)
{
    struct pending *pending;
    while (size > 0 && (pending = pending_first(&target->replies))) {
        const struct span *span = &pending->fetch.span;
        size_t part = min_size(size, pending->fetch.end - pending->fetch.offset);
        if (error) {
            pending_fail(pending, error);
        } else {
            layout_unpack(span->layout, span->base, pending->fetch.offset, part, data);
            data += part;
        }
        size -= part;
        pending->fetch.offset += part;
        if (pending->fetch.offset == pending->fetch.end)
            pending_finish(pending, MPI_SUCCESS);
    }
}

static void hear_data(struct target *target, const struct frame *frame, const void *payload)
{
    fill(target, payload, frame->size, MPI_SUCCESS);
    if (frame->tag && target->confirmations > 0) {
        target->confirmations--;
        pending_finish(pending_first(&target->replies), MPI_SUCCESS);
    }
}

static void hear_refusal(struct target *target, int error, struct reader refusal)
{
    size_t unfetched = get_u64(&refusal);
    failure_describe("%s", get_string(&refusal));
    if (unfetched > 0)
        fill(target, NULL, unfetched, error);
    else
        verdict_note(&target->targets->pendings.verdict, error);
}

static void hear_landed(struct target *target, int tag)
{
    list_each(pending, &target->asides, struct pending, in_target) {
        if (pending->kind == PENDING_LANDING && pending->landing_tag == tag) {
            pending_finish(pending, MPI_SUCCESS);
            return;
        }
    }
}

static void hear_grant(struct target *target, int error, struct reader reason)
{
    target->grant = error ? GRANT_NONE : GRANT_HELD;
    if (error)
        verdict_note(&target->targets->pendings.verdict, failure(error, "%s", get_string(&reason)));
    else
        list_append(&target->targets->locked, &target->in_locked);
}

void targets_hear(struct targets *targets, const struct frame *frame, const void *payload)
{
    struct target *target = target_of(targets, frame->source);
    switch (frame->kind) {
    case WINDOW_DATA:
        hear_data(target, frame, payload);
        break;
    case WINDOW_REFUSAL:
        hear_refusal(target, frame->tag, reader_of(payload, frame->size));
        break;
    case WINDOW_LANDED:
        hear_landed(target, frame->tag);
        break;
    case WINDOW_GRANT:
        hear_grant(target, frame->tag, reader_of(payload, frame->size));
        break;
    case WINDOW_KEY:
        free(target->key);
        target->key = xmemdup(payload, sizeof *target->key);
        break;
    default:
        target->notices[frame->kind == WINDOW_POSTED ? NOTICE_POSTED : NOTICE_COMPLETED]++;
    }
    progress_announce();
}
