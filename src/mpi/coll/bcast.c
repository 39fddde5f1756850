/* Barrier and broadcast. */
#include "mpi/coll/algorithms.h"

#include <string.h>

enum {
    /* Dividing data among a team is not worth its extra rounds for shares smaller than this. */
    SHARE_MIN = 4096,
    /* More data than this for each member goes in segments, to bound the copy that is packed. */
    SHARE_MAX = 256 * 1024,
};

/* A barrier's messages are a byte long, since an empty one says that something has failed. */
static const struct span signal_out = {(void *)"", 1, &layout_byte};

static void send_signal(struct plan *plan, const struct team *team, int member)
{
    plan_send(plan, team, member, &signal_out);
}

/* Ends at member 0 once all have begun it. */
static void fan_in(struct plan *plan, const struct team *team)
{
    struct tree tree;
    tree_init(&tree, team, 0);
    char *signals = plan_allocate(plan, (size_t)tree.child_count);
    for (int i = 0; i < tree.child_count; i++) {
        struct span signal = span_of_bytes(&signals[i], 1);
        plan_receive(plan, team, tree.children[i].member, &signal);
    }
    plan_wait(plan);
    if (tree.parent != NOT_A_MEMBER) {
        send_signal(plan, team, tree.parent);
        plan_wait(plan);
    }
}

/* After each round, a member has heard, directly or not, from twice as many. */
static void disseminate(struct plan *plan, const struct team *team, const struct span *signal)
{
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        send_signal(plan, team, team_step(team, team->rank, (int)distance));
        plan_await(plan, team, team_step(team, team->rank, (int)-distance), signal);
    }
}

void plan_barrier(struct plan *plan)
{
    const struct teams *teams = plan->teams;
    const struct hosts *hosts = teams->hosts;
    struct span signal = plan_bytes(plan, 1);
    *(char *)signal.base = 0;
    if (plan->across) {
        fan_in(plan, hosts ? &hosts->sorted : &teams->all);
        if (teams->all.rank == 0) {
            send_signal(plan, plan->across, 0);
            plan_await(plan, plan->across, 0, &signal);
        }
        local_bcast(plan, &signal, 0);
    } else if (hosts) {
        fan_in(plan, &hosts->here);
        if (hosts->leaders.rank != NOT_A_MEMBER)
            disseminate(plan, &hosts->leaders, &signal);
        team_bcast(plan, &hosts->here, &signal, 0);
    } else {
        disseminate(plan, &teams->all, &signal);
    }
}

static void bcast_down_tree(struct plan *plan, const struct team *team, const struct span *data,
                            int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    if (tree.parent != NOT_A_MEMBER)
        plan_await(plan, team, tree.parent, data);
    for (int i = tree.child_count - 1; i >= 0; i--)
        plan_send(plan, team, tree.children[i].member, data);
    plan_wait(plan);
}

/* Members may describe the data by different datatypes, so it is divided as bytes. */
static void bcast_in_shares(struct plan *plan, const struct team *team, const struct span *data,
                            int root)
{
    bool dense = data->layout->dense;
    size_t size = span_size(data);
    size_t length = min_size(size, (size_t)team->size * SHARE_MAX);
    char *first = displace(data->base, data->layout->true_lower_bound);
    char *packed = dense ? NULL : plan_allocate(plan, length);
    for (size_t done = 0; done < size; done += length) {
        struct division division = {
            .whole = span_of_bytes(dense ? first + done : packed, min_size(length, size - done)),
        };
        if (!dense && team->rank == root)
            plan_pack(plan, data, done, &division.whole, false);
        division_scatter(plan, team, &division, root);
        division_allgather(plan, team, &division, root);
        if (!dense && team->rank != root)
            plan_pack(plan, data, done, &division.whole, true);
    }
}

/* A tree sends all of the data once for each level, and shares send it twice in all. In a crowded
 * team only the sum of everyone's work counts, and a tree's is the least. */
void team_bcast(struct plan *plan, const struct team *team, const struct span *data, int root)
{
    size_t size = span_size(data);
    if (team->size > 4 && !team->crowded && size >= LARGE_DATA &&
        size >= (size_t)team->size * SHARE_MIN)
        bcast_in_shares(plan, team, data, root);
    else
        bcast_down_tree(plan, team, data, root);
}

struct rooted_teams rooted_teams_of(struct plan *plan, int root)
{
    const struct hosts *hosts = plan->teams->hosts;
    int rank = plan->teams->all.rank;
    int host = hosts->host[root];
    struct rooted_teams teams = {.leaders = hosts->leaders, .leaders_root = host};
    if (hosts->host[rank] == host) {
        teams.root_here = hosts->place[root] - hosts->first[host];
        teams.leaders.rank = rank == root ? host : NOT_A_MEMBER;
    }
    if (teams.leaders.rank != NOT_A_MEMBER && hosts->leaders.ranks[host] != root) {
        size_t size = (size_t)hosts->leaders.size * sizeof(int);
        int *ranks = memcpy(plan_allocate(plan, size), hosts->leaders.ranks, size);
        ranks[host] = root;
        teams.leaders.ranks = ranks;
    }
    return teams;
}

void local_bcast(struct plan *plan, const struct span *data, int root)
{
    const struct hosts *hosts = plan->teams->hosts;
    if (!hosts) {
        team_bcast(plan, &plan->teams->all, data, root);
        return;
    }
    struct rooted_teams teams = rooted_teams_of(plan, root);
    if (teams.leaders.rank != NOT_A_MEMBER)
        team_bcast(plan, &teams.leaders, data, teams.leaders_root);
    team_bcast(plan, &hosts->here, data, teams.root_here);
}

void plan_bcast(struct plan *plan, const struct span *data, int root)
{
    if (!plan->across) {
        local_bcast(plan, data, root);
    } else if (root == MPI_ROOT) {
        plan_send(plan, plan->across, 0, data);
        plan_wait(plan);
    } else if (root != MPI_PROC_NULL) {
        if (plan->teams->all.rank == 0)
            plan_await(plan, plan->across, root, data);
        local_bcast(plan, data, 0);
    }
}
