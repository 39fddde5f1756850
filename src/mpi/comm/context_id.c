#include "mpi/comm/context_id.h"

#include "base/alloc.h"
#include "mpi/link/connect.h"

#include <string.h>

/* What the members of a group pass up and down a tree, when it is not an id. */
enum {
    ID_NOT_AGREED = 1
};

/* Processes of different releases must agree on ids, so this never changes. It is the last step of
 * SplitMix64, applied to the seed and then to its sum with the value. */
static uint64_t mix(uint64_t seed, uint64_t value)
{
    for (int round = 0; round < 2; round++) {
        seed += round == 0 ? 0x9e3779b97f4a7c15 : value;
        seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
        seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
        seed ^= seed >> 31;
    }
    return seed;
}

static uint64_t nth_id(uint64_t seed, uint64_t number)
{
    return mix(seed, number) / CONTEXT_ID_STEP * CONTEXT_ID_STEP;
}

uint64_t comm_next_id(struct comm *parent)
{
    return nth_id(parent->context->id, parent->children++);
}

static bool is_open_or_gone(void *argument)
{
    const struct peer *peer = argument;
    return peer->state == PEER_OPEN || peer->state == PEER_GONE;
}

/* Only a link shows which release a process is of. */
static bool takes_part(struct context *context, int rank)
{
    struct peer *peer = roster_peer(context->roster, rank);
    peer_connect(peer);
    progress_wait(is_open_or_gone, peer);
    return !peer->first_release;
}

static void tell(struct context *context, int rank, uint64_t id)
{
    if (takes_part(context, rank))
        pml_send(context, &(struct span){&id, sizeof id, &layout_byte}, rank, 0, SEND_STANDARD);
}

static uint64_t hear(struct context *context, int rank)
{
    uint64_t id = ID_NOT_AGREED;
    struct status status;
    if (takes_part(context, rank))
        pml_recv(context, &(struct span){&id, sizeof id, &layout_byte}, rank, 0, &status);
    return id;
}

/* The first member draws an id, once it has heard from all, and it goes down a binomial tree. A
 * member that takes no part cuts the tree, and each piece learns of that from its own side. */
static uint64_t agree(struct context *context)
{
    int rank = context->rank;
    int size = context->roster->size;
    uint64_t id = rank == 0 ? context_draw_id() : 0;
    int64_t bit = 1;
    for (; bit < size && !(rank & bit); bit *= 2) {
        if (rank + bit < size && hear(context, (int)(rank + bit)) == ID_NOT_AGREED)
            id = ID_NOT_AGREED;
    }
    if (rank > 0) {
        tell(context, (int)(rank - bit), id);
        id = hear(context, (int)(rank - bit));
    }
    while ((bit /= 2) > 0) {
        if (rank + bit < size)
            tell(context, (int)(rank + bit), id);
    }
    return id;
}

/* Returns how often the key has been used before. */
static uint64_t count_use(struct map *counts, uint64_t key)
{
    uint64_t *count = map_get(counts, &key, sizeof key);
    if (!count) {
        count = xcalloc(1, sizeof *count);
        map_put(counts, &key, sizeof key, count);
    }
    return (*count)++;
}

uint64_t comm_group_id(struct comm *parent, struct roster *group, const char *tag)
{
    static struct map without_parent;
    uint64_t seed = mix(parent ? parent->context->id : 0, hash_bytes(tag, strlen(tag)));
    for (int rank = 0; rank < group->size; rank++) {
        struct name name = roster_name(group, rank);
        seed = mix(mix(seed, name.job), name.rank);
    }
    /* It is the context for the collectives of a communicator that no count reaches. */
    struct context *context = context_obtain(nth_id(seed, UINT64_MAX) + 1, group, group->rank);
    uint64_t id = agree(context);
    context_release(context);
    if (id != ID_NOT_AGREED)
        return id;
    /* The first release sends no message. It counts the uses of each group and tag, for ever. */
    return nth_id(seed, count_use(parent ? &parent->id_uses : &without_parent, seed));
}

uint64_t comm_pair_id(struct comm *comm, int rank, int tag, bool sending)
{
    uint64_t seed = mix(~comm->context->id, (uint64_t)tag);
    return nth_id(seed, count_use(&comm->id_uses, mix(mix(seed, (uint64_t)rank), sending)));
}
