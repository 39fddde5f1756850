#include "mpi/link/roster.h"

#include "base/alloc.h"
#include "mpi/link/peer.h"
#include "mpi/rte/rte.h"

static struct roster *allocate(int size)
{
    struct roster *roster = xcalloc(1, sizeof *roster + (size_t)size * sizeof(struct peer *));
    roster->references = 1;
    roster->size = size;
    roster->rank = MPI_UNDEFINED;
    return roster;
}

struct roster *roster_world(void)
{
    static struct roster *world;
    if (!world) {
        world = allocate(rte_self.size);
        world->rank = (int)rte_self.name.rank;
    }
    return roster_hold(world);
}

struct roster *roster_self(void)
{
    struct roster *roster = allocate(1);
    roster->rank = 0;
    roster->peers[0] = peer_find(rte_self.name);
    return roster;
}

struct roster *roster_create(int size, struct peer *const *peers)
{
    struct roster *roster = allocate(size);
    for (int rank = 0; rank < size; rank++) {
        roster->peers[rank] = peer_hold(peers[rank]);
        if (name_equal(peers[rank]->name, rte_self.name))
            roster->rank = rank;
    }
    return roster;
}

struct roster *roster_hold(struct roster *roster)
{
    roster->references++;
    return roster;
}

void roster_release(struct roster *roster)
{
    if (--roster->references > 0)
        return;
    for (int rank = 0; rank < roster->size; rank++)
        peer_release(roster->peers[rank]);
    free(roster);
}

struct name roster_name(const struct roster *roster, int rank)
{
    const struct peer *peer = roster->peers[rank];
    return peer ? peer->name : (struct name){rte_self.name.job, (uint64_t)rank};
}

struct peer *roster_known_peer(const struct roster *roster, int rank)
{
    return roster->peers[rank];
}

struct peer *roster_peer(struct roster *roster, int rank)
{
    if (!roster->peers[rank])
        roster->peers[rank] = peer_find(roster_name(roster, rank));
    return roster->peers[rank];
}

uint64_t roster_node(const struct roster *roster, int rank)
{
    const struct peer *peer = roster->peers[rank];
    return roster_name(roster, rank).job + (peer ? peer->node : rte_node_of(rank));
}

bool roster_describe_link(const struct roster *roster, int rank, struct buffer *text)
{
    const struct peer *peer = roster->peers[rank];
    if (!peer || !peer->channel || rank == roster->rank)
        return false;
    peer->channel->btl->describe(peer->channel, text);
    return true;
}
