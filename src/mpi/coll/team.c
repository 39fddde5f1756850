#include "mpi/coll/team.h"

#include "base/alloc.h"
#include "base/map.h"
#include "mpi/rte/rte.h"

/* An intercommunicator's local group is a coll whose own id is id + 1, and so takes the next. */
enum {
    CONTEXT_COLLECTIVES = 1
};

/* Two ranks take turns whatever the algorithm is. */
static bool is_crowded(int ranks_here)
{
    return rte_self.crowded && ranks_here > 2;
}

/* Numbers the hosts in the order of their first ranks, and returns how many there are. */
static int number_hosts(const struct roster *group, int *host)
{
    struct map numbered = {0};
    int count = 0;
    uint64_t previous = 0;
    for (int rank = 0; rank < group->size; rank++) {
        uint64_t node = roster_node(group, rank);
        const int *known =
            rank > 0 && node == previous ? &host[rank - 1] : map_get(&numbered, &node, sizeof node);
        host[rank] = known ? *known : count++;
        if (!known)
            map_put(&numbered, &node, sizeof node, &host[rank]);
        previous = node;
    }
    map_clear(&numbered, NULL);
    return count;
}

/* A counting sort, which keeps each host's ranks in order. */
static void sort_by_host(struct hosts *hosts, int size, int count, int *sorted)
{
    for (int rank = 0; rank < size; rank++)
        hosts->place[rank] = hosts->first[hosts->host[rank] + 1]++;
    for (int i = 0; i < count; i++)
        hosts->first[i + 1] += hosts->first[i];
    hosts->in_rank_order = true;
    for (int rank = 0; rank < size; rank++) {
        hosts->place[rank] += hosts->first[hosts->host[rank]];
        sorted[hosts->place[rank]] = rank;
        hosts->in_rank_order &= hosts->place[rank] == rank;
    }
}

static struct hosts *hosts_create(const struct team *all, const int *host, int count)
{
    size_t numbers = 3 * (size_t)all->size + 2 * (size_t)count + 1;
    struct hosts *hosts = xcalloc(1, sizeof *hosts + numbers * sizeof(int));
    int *sorted = hosts->numbers;
    int *leaders = sorted + all->size;
    hosts->place = leaders + count;
    hosts->host = hosts->place + all->size;
    hosts->first = hosts->host + all->size;
    for (int rank = 0; rank < all->size; rank++)
        hosts->host[rank] = host[rank];
    sort_by_host(hosts, all->size, count, sorted);
    for (int i = 0; i < count; i++)
        leaders[i] = sorted[hosts->first[i]];

    hosts->sorted = *all;
    hosts->sorted.ranks = sorted;
    hosts->sorted.rank = hosts->place[all->rank];

    int ours = host[all->rank];
    int size_here = hosts->first[ours + 1] - hosts->first[ours];
    hosts->here = (struct team){
        .context = all->context,
        .ranks = sorted + hosts->first[ours],
        .size = size_here,
        .rank = hosts->sorted.rank - hosts->first[ours],
        .one_host = true,
        .crowded = is_crowded(size_here),
    };
    hosts->leaders = (struct team){
        .context = all->context,
        .ranks = leaders,
        .size = count,
        .rank = hosts->here.rank == 0 ? ours : NOT_A_MEMBER,
    };
    return hosts;
}

static void find_hosts(struct teams *teams, const struct roster *group)
{
    struct team *all = &teams->all;
    int *host = xcalloc((size_t)all->size, sizeof *host);
    int count = number_hosts(group, host);
    all->one_host = count == 1;
    all->crowded = all->one_host && is_crowded(all->size);
    if (all->crowded || (count > 1 && count < all->size))
        teams->hosts = hosts_create(all, host, count);
    free(host);
}

struct teams *teams_create(struct coll *coll)
{
    struct roster *peers = coll->remote ? coll->remote : coll->group;
    struct teams *teams = xcalloc(1, sizeof *teams);
    teams->all = (struct team){
        .context = context_create(coll->id + CONTEXT_COLLECTIVES, peers, coll->group->rank),
        .size = peers->size,
        .rank = coll->group->rank,
    };
    teams->tag_mask = TAG_COUNTER;
    if (coll->remote) {
        teams->tag_bits = TAG_ACROSS;
        coll_init(&teams->local, coll->id + CONTEXT_COLLECTIVES, coll->group, NULL);
    } else {
        find_hosts(teams, coll->group);
    }
    coll->teams = teams;
    return teams;
}

void coll_init(struct coll *coll, uint64_t id, struct roster *group, struct roster *remote)
{
    *coll = (struct coll){
        .id = id,
        .group = roster_hold(group),
        .remote = remote ? roster_hold(remote) : NULL,
    };
}

struct coll *coll_local(struct coll *coll)
{
    return coll->remote ? &teams_of(coll)->local : coll;
}

static void teams_free(struct teams *teams)
{
    if (teams->local.group)
        coll_destroy(&teams->local);
    context_release(teams->all.context);
    free(teams->hosts);
    free(teams);
}

void coll_destroy(struct coll *coll)
{
    if (coll->teams)
        teams_free(coll->teams);
    if (coll->remote)
        roster_release(coll->remote);
    roster_release(coll->group);
}

void tree_init(struct tree *tree, const struct team *team, int root)
{
    int bits = team->crowded ? TREE_CROWDED_BITS : 1;
    int place = team_step(team, team->rank, -root);
    tree->parent = NOT_A_MEMBER;
    tree->reach = 1;
    tree->child_count = 0;
    for (int64_t span = 1; span < team->size; span <<= bits) {
        int64_t level = span << bits;
        int beyond_parent = (int)(place & (level - 1));
        if (beyond_parent) {
            tree->parent = team_step(team, team->rank, -beyond_parent);
            return;
        }
        while (tree->reach < level && place + tree->reach < team->size) {
            int left = team->size - place - tree->reach;
            int reach = left < span ? left : (int)span;
            tree->children[tree->child_count].member = team_step(team, team->rank, tree->reach);
            tree->children[tree->child_count++].reach = reach;
            tree->reach += reach;
        }
    }
}
