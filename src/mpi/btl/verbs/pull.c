#include "mpi/btl/verbs/pull.h"

#include "mpi/btl/rma.h"
#include "mpi/btl/verbs/region.h"

enum {
    /* About what one core copies through frames, in Mbit/s. */
    COPY_RATE = 48000,
    SIGHTING_BITS = 10,
};

/* A short buffer that was lately not in the cache. */
struct sighting {
    const void *data;
    uint8_t count;
};

/* An offer stays pinned for as long as its receiver likes, so all may take only half the budget. */
static size_t offered_bytes;

void verbs_pull_init(struct verbs_pulls *pulls, struct verbs_sender *sender)
{
    pulls->sender = sender;
    list_init(&pulls->offered);
    list_init(&pulls->waiting);
    list_init(&pulls->reading);
}

/* Up to this size, frames arrive sooner. A read adds a round trip, taken to cost what copying one
 * frame does, and gains only by as much as the link is faster than the copying. */
static size_t copied_max(const struct verbs_pair *pair)
{
    size_t rate = min_size(pair->local->megabits, pair->remote.megabits);
    size_t even = rate > COPY_RATE ? VERBS_FRAME_MAX * rate / (rate - COPY_RATE) : SIZE_MAX;
    return min_size(even, VERBS_EAGER_MAX);
}

/* Registering a short buffer costs more than copying it several times, so that is tried when it
 * comes for the second time, and after that only when the count comes round. */
static bool is_due(const void *data)
{
    static struct sighting sightings[1 << SIGHTING_BITS];
    uint64_t hash = (uintptr_t)data * UINT64_C(0x9e3779b97f4a7c15);
    struct sighting *sighting = &sightings[hash >> (64 - SIGHTING_BITS)];
    if (sighting->data != data)
        *sighting = (struct sighting){.data = data};
    return ++sighting->count == 2;
}

/* Returns false if the bulk is not to be pulled. */
static bool hold_region(const struct verbs_pair *pair, struct bulk *bulk, bool incoming)
{
    if (bulk->size <= copied_max(pair) || bulk->size > verbs_region_piece_max() ||
        pair->stage != VERBS_OPEN || !(pair->abilities & RMA_CAN_GET))
        return false;
    bulk->state = verbs_region_find(pair->adapter, bulk->data, bulk->size, incoming);
    if (!bulk->state && (bulk->size > VERBS_EAGER_MAX || is_due(bulk->data)))
        bulk->state = verbs_region_keep(pair->adapter, bulk->data, bulk->size, incoming);
    return bulk->state != NULL;
}

static const struct ibv_mr *mr_of(const struct bulk *bulk)
{
    return ((const struct verbs_region *)bulk->state)->mr;
}

static void release(struct bulk *bulk)
{
    list_remove(&bulk->link);
    verbs_region_release(bulk->state);
    bulk->state = NULL;
}

bool verbs_pull_offer(struct verbs_pulls *pulls, struct bulk *bulk)
{
    const struct verbs_pair *pair = pulls->sender->pair;
    if (pair->theirs.revision < VERBS_REVISION_PULLS ||
        offered_bytes + bulk->size > verbs_region_budget() / 2 || !hold_region(pair, bulk, false))
        return false;
    bulk->offer = (struct offer){.address = (uintptr_t)bulk->data, .key = mr_of(bulk)->rkey};
    list_append(&pulls->offered, &bulk->link);
    offered_bytes += bulk->size;
    return true;
}

/* A failure of the channel may have done this already. */
void verbs_pull_withdraw(struct bulk *bulk)
{
    if (!bulk->state)
        return;
    offered_bytes -= bulk->size;
    release(bulk);
}

static void post_reads(struct verbs_pulls *pulls)
{
    list_each_safe(bulk, &pulls->waiting, struct bulk, link) {
        struct verbs_target source = {bulk->offer.address, (uint32_t)bulk->offer.key,
                                      (uint32_t)bulk->size};
        if (!verbs_post_rdma(pulls->sender, IBV_WR_RDMA_READ, bulk->data, mr_of(bulk)->lkey, source,
                             &bulk->moved))
            return;
        bulk->number = pulls->sender->posted;
        list_remove(&bulk->link);
        list_append(&pulls->reading, &bulk->link);
    }
}

bool verbs_pull_start(struct verbs_pulls *pulls, struct bulk *bulk)
{
    if (!hold_region(pulls->sender->pair, bulk, true))
        return false;
    bulk->moved = 0;
    list_append(&pulls->waiting, &bulk->link);
    post_reads(pulls);
    return true;
}

bool verbs_pull_attend(struct verbs_pulls *pulls)
{
    bool finished = false;
    list_each_safe(bulk, &pulls->reading, struct bulk, link) {
        if (bulk->number > pulls->sender->completed)
            break;
        release(bulk);
        bulk->done(bulk);
        finished = true;
    }
    if (pulls->sender->pair->stage == VERBS_OPEN)
        post_reads(pulls);
    return finished;
}

void verbs_pull_drop(struct verbs_pulls *pulls)
{
    list_each_safe(bulk, &pulls->offered, struct bulk, link)
        verbs_pull_withdraw(bulk);
    list_each_safe(bulk, &pulls->waiting, struct bulk, link)
        release(bulk);
    list_each_safe(bulk, &pulls->reading, struct bulk, link)
        release(bulk);
}
