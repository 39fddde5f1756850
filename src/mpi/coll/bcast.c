/* Barrier and broadcast. */
#include "mpi/coll/algorithms.h"

enum {
    /* Dividing data among a team is not worth its extra rounds for shares smaller than this. */
    SHARE_MIN = 4096,
    /* More data than this for each member goes in segments, to bound the copy that is packed. */
    SHARE_MAX = 256 * 1024,
};

/* A barrier's messages are a byte long, since an empty one says that something has failed. */
static const struct span signal_out = {(void *)"", 1, &layout_byte};

static void send_signal(struct schedule *schedule, const struct team *team, int member)
{
    schedule_send(schedule, team, member, &signal_out);
}

/* Ends at member 0 once all have begun it. */
static void fan_in(struct schedule *schedule, const struct team *team)
{
    struct tree tree;
    tree_init(&tree, team, 0);
    char *signals = schedule_allocate(schedule, (size_t)tree.child_count);
    for (int i = 0; i < tree.child_count; i++) {
        struct span signal = span_of_bytes(&signals[i], 1);
        schedule_receive(schedule, team, tree.children[i].member, &signal);
    }
    schedule_wait(schedule);
    if (tree.parent != NOT_A_MEMBER) {
        send_signal(schedule, team, tree.parent);
        schedule_wait(schedule);
    }
}

/* After each round, a member has heard, directly or not, from twice as many. */
static void disseminate(struct schedule *schedule, const struct team *team,
                        const struct span *signal)
{
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        send_signal(schedule, team, team_step(team, team->rank, (int)distance));
        schedule_await(schedule, team, team_step(team, team->rank, (int)-distance), signal);
    }
}

void schedule_barrier(struct schedule *schedule)
{
    const struct teams *teams = schedule->teams;
    const struct hosts *hosts = teams->hosts;
    struct span signal = schedule_bytes(schedule, 1);
    *(char *)signal.base = 0;
    if (schedule->across) {
        fan_in(schedule, hosts ? &hosts->sorted : &teams->all);
        if (teams->all.rank == 0) {
            send_signal(schedule, schedule->across, 0);
            schedule_await(schedule, schedule->across, 0, &signal);
        }
        local_bcast(schedule, &signal, 0);
    } else if (hosts) {
        fan_in(schedule, &hosts->here);
        if (hosts->leaders.rank != NOT_A_MEMBER)
            disseminate(schedule, &hosts->leaders, &signal);
        team_bcast(schedule, &hosts->here, &signal, 0);
    } else {
        disseminate(schedule, &teams->all, &signal);
    }
}

static void bcast_down_tree(struct schedule *schedule, const struct team *team,
                            const struct span *data, int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    if (tree.parent != NOT_A_MEMBER)
        schedule_await(schedule, team, tree.parent, data);
    for (int i = tree.child_count - 1; i >= 0; i--)
        schedule_send(schedule, team, tree.children[i].member, data);
    schedule_wait(schedule);
}

/* Members may describe the data by different datatypes, so it is divided as bytes. */
static void bcast_in_shares(struct schedule *schedule, const struct team *team,
                            const struct span *data, int root)
{
    bool dense = data->layout->dense;
    size_t size = span_size(data);
    size_t length = min_size(size, (size_t)team->size * SHARE_MAX);
    char *first = displace(data->base, data->layout->true_lower_bound);
    char *packed = dense ? NULL : schedule_allocate(schedule, length);
    for (size_t done = 0; done < size; done += length) {
        struct division division = {
            .whole = span_of_bytes(dense ? first + done : packed, min_size(length, size - done)),
        };
        if (!dense && team->rank == root)
            schedule_pack(schedule, data, done, &division.whole, false);
        division_scatter(schedule, team, &division, root);
        division_allgather(schedule, team, &division, root);
        if (!dense && team->rank != root)
            schedule_pack(schedule, data, done, &division.whole, true);
    }
}

/* A tree sends all of the data once for each level, and shares send it twice in all. In a crowded
 * team only the sum of everyone's work counts, and a tree's is the least. */
void team_bcast(struct schedule *schedule, const struct team *team, const struct span *data,
                int root)
{
    size_t size = span_size(data);
    if (team->size > 4 && !team->crowded && size >= LARGE_DATA &&
        size >= (size_t)team->size * SHARE_MIN)
        bcast_in_shares(schedule, team, data, root);
    else
        bcast_down_tree(schedule, team, data, root);
}

struct rooted_teams rooted_teams_of(struct schedule *schedule, int root)
{
    struct hosts *hosts = schedule->teams->hosts;
    int place = hosts_place_of(hosts, root);
    int host = hosts_holding(hosts, place);
    struct rooted_teams teams = {.leaders = hosts->leaders, .leaders_root = host};
    teams.leaders.replaced = host;
    teams.leaders.replacement = root;
    if (host == hosts->own) {
        teams.root_here = place - ranges_at(&hosts->starts, host);
        teams.leaders.rank = schedule->teams->all.rank == root ? host : NOT_A_MEMBER;
    }
    return teams;
}

void local_bcast(struct schedule *schedule, const struct span *data, int root)
{
    const struct hosts *hosts = schedule->teams->hosts;
    if (!hosts) {
        team_bcast(schedule, &schedule->teams->all, data, root);
        return;
    }
    struct rooted_teams teams = rooted_teams_of(schedule, root);
    if (teams.leaders.rank != NOT_A_MEMBER)
        team_bcast(schedule, &teams.leaders, data, teams.leaders_root);
    team_bcast(schedule, &hosts->here, data, teams.root_here);
}

void schedule_bcast(struct schedule *schedule, const struct span *data, int root)
{
    if (!schedule->across) {
        local_bcast(schedule, data, root);
    } else if (root == MPI_ROOT) {
        schedule_send(schedule, schedule->across, 0, data);
        schedule_wait(schedule);
    } else if (root != MPI_PROC_NULL) {
        if (schedule->teams->all.rank == 0)
            schedule_await(schedule, schedule->across, root, data);
        local_bcast(schedule, data, 0);
    }
}
