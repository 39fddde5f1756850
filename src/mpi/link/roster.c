#include "mpi/link/roster.h"

#include "base/alloc.h"
#include "mpi/link/peer.h"
#include "mpi/rte/rte.h"

enum {
    BLOCK_SIZE = 64
};

/* The peers of this job that rosters have given out. They are never freed. */
static struct {
    struct peer ***blocks; /* by rank; each is made on first use */
    struct ranges ranks;
} known;

static struct name name_in_job(int rank)
{
    return (struct name){rte_self.name.job, (uint64_t)rank};
}

static void append(struct roster *roster, int member)
{
    if (member == (int)rte_self.name.rank)
        roster->rank = roster->size;
    ranges_append(&roster->members, member);
    roster->size++;
}

struct roster *roster_create(void)
{
    struct roster *roster = xmalloc(sizeof *roster);
    *roster = (struct roster){.references = 1, .rank = MPI_UNDEFINED};
    return roster;
}

struct roster *roster_world(void)
{
    static struct roster *world;
    if (!world) {
        world = roster_create();
        for (int rank = 0; rank < rte_self.size; rank++)
            append(world, rank);
    }
    return roster_hold(world);
}

struct roster *roster_self(void)
{
    struct roster *roster = roster_create();
    append(roster, (int)rte_self.name.rank);
    return roster;
}

void roster_append_rank(struct roster *roster, int rank_in_job)
{
    append(roster, rank_in_job);
}

void roster_append(struct roster *roster, const struct roster *from, int rank)
{
    int member = ranges_at(&from->members, rank);
    if (member >= 0)
        append(roster, member);
    else
        roster_append_peer(roster, from->foreign[~member]);
}

void roster_append_peer(struct roster *roster, struct peer *peer)
{
    if (!peer_is_foreign(peer)) {
        append(roster, (int)peer->name.rank);
        return;
    }
    int index = roster->foreign_count++;
    roster->foreign = xreallocarray(roster->foreign, (size_t)index + 1, sizeof(struct peer *));
    roster->foreign[index] = peer_hold(peer);
    append(roster, ~index);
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
    for (int i = 0; i < roster->foreign_count; i++)
        peer_release(roster->foreign[i]);
    free(roster->foreign);
    map_clear(&roster->foreign_by_name, NULL);
    ranges_clear(&roster->members);
    free(roster);
}

struct name roster_name(const struct roster *roster, int rank)
{
    int member = ranges_at(&roster->members, rank);
    return member >= 0 ? name_in_job(member) : roster->foreign[~member]->name;
}

/* A map's values cannot be 0, so it holds the address of each peer's place. */
static struct peer **find_foreign(struct roster *roster, struct name name)
{
    bool is_new = roster->foreign_by_name.count == 0;
    for (int i = 0; is_new && i < roster->foreign_count; i++)
        map_put(&roster->foreign_by_name, &roster->foreign[i]->name, sizeof name,
                &roster->foreign[i]);
    return map_get(&roster->foreign_by_name, &name, sizeof name);
}

int roster_rank_of(struct roster *roster, struct name name)
{
    int member = (int)name.rank;
    if (name.job != rte_self.name.job) {
        struct peer **place = find_foreign(roster, name);
        if (!place)
            return MPI_UNDEFINED;
        member = ~(int)(place - roster->foreign);
    }
    int rank = ranges_find(&roster->members, member);
    return rank >= 0 ? rank : MPI_UNDEFINED;
}

struct peer *roster_known_peer(const struct roster *roster, int rank)
{
    int member = ranges_at(&roster->members, rank);
    if (member < 0)
        return roster->foreign[~member];
    struct peer **block = known.blocks ? known.blocks[member / BLOCK_SIZE] : NULL;
    return block ? block[member % BLOCK_SIZE] : NULL;
}

static SLOW_PATH struct peer *make_known(int rank)
{
    if (!known.blocks)
        known.blocks = xcalloc((size_t)rte_self.size / BLOCK_SIZE + 1, sizeof *known.blocks);
    struct peer ***block = &known.blocks[rank / BLOCK_SIZE];
    if (!*block)
        *block = xcalloc(BLOCK_SIZE, sizeof(struct peer *));
    ranges_append(&known.ranks, rank);
    return (*block)[rank % BLOCK_SIZE] = peer_find(name_in_job(rank));
}

struct peer *roster_peer(struct roster *roster, int rank)
{
    struct peer *peer = roster_known_peer(roster, rank);
    return likely(peer) ? peer : make_known(ranges_at(&roster->members, rank));
}

/* It goes through the members or through the known peers, whichever are fewer. */
int roster_next_known(const struct roster *roster, int *cursor)
{
    int peers = roster->foreign_count + known.ranks.size;
    while (*cursor < roster->size && *cursor < peers) {
        int rank = (*cursor)++;
        if (peers < roster->size) {
            int own = rank - roster->foreign_count;
            /* A search may make an index, but changes no member. */
            rank = ranges_find((struct ranges *)&roster->members,
                               own >= 0 ? ranges_at(&known.ranks, own) : ~rank);
        }
        if (rank >= 0 && roster_known_peer(roster, rank))
            return rank;
    }
    return -1;
}

uint64_t roster_node(const struct roster *roster, int rank)
{
    int member = ranges_at(&roster->members, rank);
    if (member >= 0)
        return rte_self.name.job + rte_node_of(member);
    return roster->foreign[~member]->name.job + roster->foreign[~member]->node;
}

bool roster_describe_link(const struct roster *roster, int rank, struct buffer *text)
{
    const struct peer *peer = roster_known_peer(roster, rank);
    if (!peer || !peer->channel || rank == roster->rank)
        return false;
    peer->channel->btl->describe(peer->channel, text);
    return true;
}
