#include "mpi/osc/rdma.h"

#include "mpi/call/check.h"

#include <string.h>

enum {
    ASKED_PLAIN = 1,
    ASKED_FOR_ATOMICS = 2,
    ATOMIC_ABILITIES = RMA_CAN_UPDATE | RMA_UPDATES_ARE_GLOBAL,
};

static const struct span *local_span(const struct access *access)
{
    return access->fetched ? access->fetched : access->given;
}

static bool is_one_run(const struct span *span)
{
    return span->layout->dense || (span->count == 1 && span->layout->contiguous);
}

/* An update that fetches nothing does better in a batch, since an atomic waits for the last. */
static bool is_atomic(const struct access *access)
{
    const struct update *update = access->update;
    return (update->action == UPDATE_ADD || update->action == UPDATE_SWAP) && access->fetched &&
           access->size == sizeof(uint64_t) && update->element->layout.size == sizeof(uint64_t) &&
           is_one_run(access->given);
}

/* The address must be aligned, and no update may be on its way in frames. */
static bool may_start_atomic(const struct target *target, const struct access *access)
{
    const struct window_key *key = target->key;
    uint64_t address = (uint64_t)access->reach.displacement * (uint64_t)key->dimensions.unit +
                       (uint64_t)access->reach.low + key->misalignment;
    return key->for_atomics && address % sizeof(uint64_t) == 0 &&
           list_empty(&target->in_unconfirmed) && list_empty(&target->replies);
}

bool rdma_suits(struct target *target, const struct access *access)
{
    struct channel *channel = target->peer->channel;
    if (!channel || !channel->btl->rma || !access_is_one_run(access) ||
        !is_one_run(local_span(access)) || (access->update && !is_atomic(access)))
        return false;
    unsigned needed = access->update ? ATOMIC_ABILITIES : access->given ? RMA_CAN_PUT : RMA_CAN_GET;
    if ((rma_abilities(channel) & needed) != needed)
        return false;
    uint8_t wanted = access->update ? ASKED_FOR_ATOMICS : ASKED_PLAIN;
    if (target->keys_asked < wanted) {
        target->keys_asked = wanted;
        target_tell(target, WINDOW_ASK_KEY, access->update != NULL);
    }
    return target->key && (!access->update || may_start_atomic(target, access));
}

static void on_done(struct rma_operation *operation)
{
    struct pending *pending = container_of(operation, struct pending, rdma.operation);
    if (pending->rdma.result)
        memcpy(pending->rdma.result, &pending->rdma.old, sizeof pending->rdma.old);
    pending_finish(pending, MPI_SUCCESS);
}

/* Starts as much of it as the channel takes, and lowers its size to that. Nothing is announced
 * when a channel has room again, so it polls. */
static int start(struct target *target, struct rma_operation *operation, void *result,
                 struct tally *tally)
{
    for (;; progress_poll()) {
        TRY(target_check(target));
        struct channel *channel = target->peer->channel;
        if (!channel)
            continue;
        struct pending *pending =
            pending_add(&target->targets->pendings, &target->asides, PENDING_RDMA, tally);
        pending->rdma.operation = *operation;
        pending->rdma.result = result;
        if (result)
            pending->rdma.operation.data = &pending->rdma.old;
        peer_touch(target->peer);
        if (channel->btl->rma->start(channel, &pending->rdma.operation)) {
            operation->size = pending->rdma.operation.size;
            return MPI_SUCCESS;
        }
        pending_finish(pending, MPI_SUCCESS);
    }
}

static char *first_byte(const struct span *span)
{
    return displace(span->base, span->layout->true_lower_bound);
}

int rdma_start(struct target *target, const struct access *access, int64_t offset,
               struct tally *tally)
{
    struct rma_operation operation = {
        .kind = access->given ? RMA_PUT : RMA_GET,
        .key = target->key->key,
        .offset = (uint64_t)(offset + access->reach.low),
        .data = first_byte(local_span(access)),
        .size = access->size,
        .done = on_done,
    };
    if (access->update && access->given) {
        const char *operand = first_byte(access->given);
        operation.kind = access->update->action == UPDATE_ADD ? RMA_FETCH_ADD : RMA_COMPARE_SWAP;
        memcpy(&operation.operand, operand, sizeof operation.operand);
        if (operation.kind == RMA_COMPARE_SWAP)
            memcpy(&operation.expected, operand + sizeof operation.operand,
                   sizeof operation.expected);
        int error = start(target, &operation, operation.data, tally);
        target->last_atomic = target->targets->pendings.last_number;
        return error;
    }
    for (size_t left = access->size; left > 0; left -= operation.size) {
        operation.size = left;
        TRY(start(target, &operation, NULL, tally));
        operation.offset += operation.size;
        operation.data = (char *)operation.data + operation.size;
    }
    return MPI_SUCCESS;
}

void rdma_await_atomics(struct target *target)
{
    const struct pending *oldest = pending_first(&target->asides);
    if (oldest && oldest->number <= target->last_atomic)
        pendings_await_list(&target->targets->pendings, &target->asides);
}
