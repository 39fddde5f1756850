#include "mpi/btl/verbs/access.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/region.h"

#include <string.h>

enum {
    /* A key is a u64 address, and then the u32 key of a region. */
    KEY_REGION = sizeof(uint64_t),
};

/* An operation's state. Either may be NULL. */
enum {
    STATE_BUFFER,
    STATE_REGION,
};

/* One serves all the channels of an adapter. */
struct rma_exposure {
    struct list link;
    struct verbs_region *region;
    unsigned users;
};

static struct list exposures = LIST_INIT(exposures);

void verbs_access_init(struct verbs_accesses *accesses, struct verbs_sender *sender)
{
    accesses->sender = sender;
    list_init(&accesses->started);
}

static struct rma_exposure *exposure_of(struct verbs_adapter *adapter, void *base, size_t size)
{
    list_each(exposure, &exposures, struct rma_exposure, link) {
        const struct ibv_mr *mr = exposure->region->mr;
        if (mr->pd == adapter->pd && mr->addr == base && mr->length == size)
            return exposure;
    }
    struct verbs_region *region = verbs_region_expose(adapter, base, size);
    if (!region)
        return NULL;
    struct rma_exposure *exposure = xcalloc(1, sizeof *exposure);
    exposure->region = region;
    list_append(&exposures, &exposure->link);
    return exposure;
}

struct rma_exposure *verbs_access_expose(struct verbs_adapter *adapter, void *base, size_t size,
                                         struct rma_key *key)
{
    struct rma_exposure *exposure = exposure_of(adapter, base, size);
    if (!exposure)
        return NULL;
    exposure->users++;
    memcpy(key->bytes, &(uint64_t){(uintptr_t)base}, sizeof(uint64_t));
    memcpy(key->bytes + KEY_REGION, &exposure->region->mr->rkey, sizeof(uint32_t));
    return exposure;
}

void verbs_access_withdraw(struct rma_exposure *exposure)
{
    if (--exposure->users > 0)
        return;
    verbs_region_release(exposure->region);
    list_remove(&exposure->link);
    free(exposure);
}

/* Fills in all but this end's bytes. */
static struct ibv_send_wr request_for(const struct rma_operation *operation)
{
    uint64_t address = 0;
    uint32_t key = 0;
    memcpy(&address, operation->key.bytes, sizeof address);
    memcpy(&key, operation->key.bytes + KEY_REGION, sizeof key);
    address += operation->offset;
    switch (operation->kind) {
    case RMA_PUT:
        return (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {address, key}};
    case RMA_GET:
        return (struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ, .wr.rdma = {address, key}};
    case RMA_FETCH_ADD:
        return (struct ibv_send_wr){.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                                    .wr.atomic = {address, operation->operand, 0, key}};
    default:
        return (struct ibv_send_wr){
            .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
            .wr.atomic = {address, operation->expected, operation->operand, key}};
    }
}

/* Finds registered memory for as much of the part as it can. Returns false if there is none now. */
static bool place(struct verbs_sender *sender, struct rma_operation *operation,
                  struct ibv_sge *part)
{
    struct verbs_region *region = NULL;
    if (part->length > VERBS_FRAME_MAX)
        region = verbs_region_acquire(sender->pair->adapter, operation->data, part->length,
                                      operation->kind == RMA_GET);
    if (region) {
        operation->state[STATE_REGION] = region;
        part->lkey = region->mr->lkey;
        return true;
    }
    struct verbs_buffer *buffer = verbs_send_borrow(sender);
    if (!buffer)
        return false;
    operation->state[STATE_BUFFER] = buffer;
    *part = (struct ibv_sge){(uintptr_t)buffer->packet->payload,
                             (uint32_t)min_size(part->length, VERBS_FRAME_MAX), buffer->key};
    if (operation->kind == RMA_PUT)
        memcpy(buffer->packet->payload, operation->data, part->length);
    return true;
}

bool verbs_access_start(struct verbs_accesses *accesses, struct rma_operation *operation)
{
    struct verbs_sender *sender = accesses->sender;
    const struct verbs_pair *pair = sender->pair;
    if (pair->stage != VERBS_OPEN || !verbs_has_room(sender))
        return false;

    size_t most = min_size(verbs_pair_message_max(pair), verbs_region_piece_max());
    struct ibv_sge part = {(uintptr_t)operation->data, (uint32_t)min_size(operation->size, most),
                           0};
    struct ibv_send_wr request = request_for(operation);
    request.sg_list = &part;
    request.num_sge = 1;
    operation->state[STATE_BUFFER] = operation->state[STATE_REGION] = NULL;
    if (operation->kind == RMA_PUT && part.length <= pair->inline_max)
        request.send_flags = IBV_SEND_INLINE;
    else if (!place(sender, operation, &part))
        return false;

    verbs_post_signalled(sender, &request);
    operation->size = part.length;
    operation->number = sender->posted;
    list_append(&accesses->started, &operation->link);
    return true;
}

static void release(struct verbs_accesses *accesses, struct rma_operation *operation)
{
    list_remove(&operation->link);
    if (operation->state[STATE_BUFFER])
        verbs_send_return(accesses->sender, operation->state[STATE_BUFFER]);
    verbs_region_release(operation->state[STATE_REGION]);
}

bool verbs_access_attend(struct verbs_accesses *accesses)
{
    bool finished = false;
    while (!list_empty(&accesses->started)) {
        struct rma_operation *operation =
            list_first(&accesses->started, struct rma_operation, link);
        if (operation->number > accesses->sender->completed)
            break;
        const struct verbs_buffer *buffer = operation->state[STATE_BUFFER];
        if (buffer && operation->kind != RMA_PUT)
            memcpy(operation->data, buffer->packet->payload, operation->size);
        release(accesses, operation);
        operation->done(operation);
        finished = true;
    }
    return finished;
}

void verbs_access_drop(struct verbs_accesses *accesses)
{
    list_each_safe(operation, &accesses->started, struct rma_operation, link)
        release(accesses, operation);
}
