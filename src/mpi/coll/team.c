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

static bool nodes_never_fall(const struct roster *group)
{
    int rank = 1;
    while (rank < group->size && roster_node(group, rank) >= roster_node(group, rank - 1))
        rank++;
    return rank == group->size;
}

/* Lists the ranks host by host, the hosts being in the order of their first ranks. */
static void sort_by_host(const struct roster *group, struct ranges *sorted)
{
    if (nodes_never_fall(group)) {
        for (int rank = 0; rank < group->size; rank++)
            ranges_append(sorted, rank);
        return;
    }
    struct map by_node = {0};
    for (int rank = 0; rank < group->size; rank++) {
        uint64_t node = roster_node(group, rank);
        struct ranges *list = map_get(&by_node, &node, sizeof node);
        if (!list) {
            list = xcalloc(1, sizeof *list);
            map_put(&by_node, &node, sizeof node, list);
        }
        ranges_append(list, rank);
    }
    for (int rank = 0; sorted->size < group->size; rank++) {
        uint64_t node = roster_node(group, rank);
        struct ranges *list = map_get(&by_node, &node, sizeof node);
        for (int i = 0; i < list->size; i++)
            ranges_append(sorted, ranges_at(list, i));
        ranges_clear(list);
    }
    map_clear(&by_node, free);
}

/* Finds where each host begins in the sorted ranks, and returns this rank's place among them. */
static int divide_by_host(struct hosts *hosts, const struct roster *group)
{
    uint64_t own_node = roster_node(group, group->rank);
    int own_place = 0;
    for (int place = 0; place < group->size;) {
        int rank = ranges_at(&hosts->sorted_ranks, place);
        uint64_t node = roster_node(group, rank);
        ranges_append(&hosts->starts, place);
        ranges_append(&hosts->first_ranks, rank);
        for (; place < group->size; place++) {
            int next = ranges_at(&hosts->sorted_ranks, place);
            if (roster_node(group, next) != node)
                break;
            rank = next;
            if (node == own_node)
                ranges_append(&hosts->ranks_here, rank);
            if (rank == group->rank)
                own_place = place;
        }
        ranges_append(&hosts->last_ranks, rank);
    }
    ranges_append(&hosts->starts, group->size);
    return own_place;
}

static struct team team_of(const struct team *all, const struct ranges *ranks, int rank)
{
    return (struct team){
        .context = all->context,
        .ranks = ranks,
        .replaced = NOT_A_MEMBER,
        .size = ranks->size,
        .rank = rank,
    };
}

static struct hosts *hosts_create(const struct team *all, const struct roster *group)
{
    struct hosts *hosts = xcalloc(1, sizeof *hosts);
    sort_by_host(group, &hosts->sorted_ranks);
    int place = divide_by_host(hosts, group);
    hosts->in_rank_order = !hosts->sorted_ranks.falls;
    hosts->sorted = team_of(all, &hosts->sorted_ranks, place);
    hosts->leaders = team_of(all, &hosts->first_ranks, NOT_A_MEMBER);
    hosts->own = hosts_holding(hosts, place);
    hosts->here = team_of(all, &hosts->ranks_here, place - ranges_at(&hosts->starts, hosts->own));
    if (hosts->here.rank == 0)
        hosts->leaders.rank = hosts->own;
    hosts->here.one_host = true;
    hosts->here.crowded = is_crowded(hosts->here.size);
    return hosts;
}

static void hosts_free(struct hosts *hosts)
{
    ranges_clear(&hosts->sorted_ranks);
    ranges_clear(&hosts->ranks_here);
    ranges_clear(&hosts->first_ranks);
    ranges_clear(&hosts->last_ranks);
    ranges_clear(&hosts->starts);
    free(hosts);
}

int hosts_place_of(struct hosts *hosts, int rank)
{
    return hosts->in_rank_order ? rank : ranges_find(&hosts->sorted_ranks, rank);
}

int hosts_holding(const struct hosts *hosts, int place)
{
    int low = 0;
    int high = hosts->leaders.size - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (place < ranges_at(&hosts->starts, middle + 1))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void find_hosts(struct teams *teams, const struct roster *group)
{
    struct team *all = &teams->all;
    struct hosts *hosts = hosts_create(all, group);
    all->one_host = hosts->leaders.size == 1;
    all->crowded = all->one_host && hosts->here.crowded;
    if (hosts->in_rank_order)
        hosts->sorted = *all;
    if (all->crowded || (!all->one_host && hosts->leaders.size < all->size))
        teams->hosts = hosts;
    else
        hosts_free(hosts);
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
    if (coll->remote)
        coll_init(&teams->local, coll->id + CONTEXT_COLLECTIVES, coll->group, NULL);
    else
        find_hosts(teams, coll->group);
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
    if (teams->hosts)
        hosts_free(teams->hosts);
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
