/* Gather and scatter. Small pieces of one size travel along a tree, packed. Large ones go directly,
 * since the root's link is the limit; so do the v forms, whose sizes only the root knows. */
#include "mpi/coll/algorithms.h"

enum {
    TREE_PIECE_MAX = 1024,
    TREE_TEAM_MIN = 8,
};

typedef void transfer_step(struct schedule *schedule, const struct team *team, int member,
                           const struct span *span);

static void transfer_pieces(struct schedule *schedule, const struct team *team,
                            const struct pieces *pieces, int own, transfer_step *step)
{
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_of(pieces, member);
        if (member != own)
            step(schedule, team, member, &piece);
        if (member % PEERS_AT_ONCE == PEERS_AT_ONCE - 1)
            schedule_wait(schedule);
    }
}

static bool suits_tree(const struct team *team, size_t piece_size)
{
    return team->size >= TREE_TEAM_MIN && piece_size <= TREE_PIECE_MAX;
}

/* The packed pieces, in an order that keeps subtrees within hosts. */
struct staging {
    const struct team *team;
    struct division division;
    int root;
};

static struct staging stage(struct schedule *schedule, size_t piece_size, int root)
{
    struct hosts *hosts = schedule->teams->hosts;
    const struct team *team = hosts ? &hosts->sorted : &schedule->teams->all;
    return (struct staging){
        .team = team,
        .division.whole = schedule_bytes(schedule, piece_size * (size_t)team->size),
        .root = hosts ? hosts_place_of(hosts, root) : root,
    };
}

static struct span staged_piece(const struct staging *staging, int member)
{
    return division_share(&staging->division, staging->team, member);
}

static void gather_along_tree(struct schedule *schedule, const struct span *mine,
                              const struct pieces *all, int root, size_t piece_size)
{
    const struct team *team = &schedule->teams->all;
    struct staging staging = stage(schedule, piece_size, root);
    struct span own = staged_piece(&staging, staging.team->rank);
    if (team->rank != root)
        schedule_copy(schedule, mine, &own);
    division_gather(schedule, staging.team, &staging.division, staging.root);
    for (int member = 0; member < team->size && team->rank == root; member++) {
        struct span from = staged_piece(&staging, member);
        struct span to = piece_of(all, team_rank_in_context(staging.team, member));
        if (member != staging.root)
            schedule_copy(schedule, &from, &to);
    }
}

static void local_gather(struct schedule *schedule, const struct span *mine,
                         const struct pieces *all, int root, bool varied)
{
    const struct team *team = &schedule->teams->all;
    bool is_root = team->rank == root;
    struct span own = is_root ? piece_of(all, root) : *mine;
    if (!varied && suits_tree(team, span_size(&own)))
        gather_along_tree(schedule, mine, all, root, span_size(&own));
    else if (is_root)
        transfer_pieces(schedule, team, all, root, schedule_receive);
    else
        schedule_send(schedule, team, root, mine);
    if (is_root && mine)
        schedule_copy(schedule, mine, &own);
    schedule_wait(schedule);
}

static void scatter_along_tree(struct schedule *schedule, const struct pieces *all,
                               const struct span *mine, int root, size_t piece_size)
{
    const struct team *team = &schedule->teams->all;
    struct staging staging = stage(schedule, piece_size, root);
    for (int member = 0; member < team->size && team->rank == root; member++) {
        struct span from = piece_of(all, team_rank_in_context(staging.team, member));
        struct span to = staged_piece(&staging, member);
        schedule_copy(schedule, &from, &to);
    }
    division_scatter(schedule, staging.team, &staging.division, staging.root);
    struct span own = staged_piece(&staging, staging.team->rank);
    if (team->rank != root)
        schedule_copy(schedule, &own, mine);
}

static void local_scatter(struct schedule *schedule, const struct pieces *all,
                          const struct span *mine, int root, bool varied)
{
    const struct team *team = &schedule->teams->all;
    bool is_root = team->rank == root;
    struct span own = is_root ? piece_of(all, root) : *mine;
    if (!varied && suits_tree(team, span_size(&own)))
        scatter_along_tree(schedule, all, mine, root, span_size(&own));
    else if (is_root)
        transfer_pieces(schedule, team, all, root, schedule_send);
    else
        schedule_await(schedule, team, root, mine);
    if (is_root && mine)
        schedule_copy(schedule, &own, mine);
    schedule_wait(schedule);
}

/* Room at the local group's rank 0 for a packed piece like mine from each of its ranks. */
static struct span packed_room(struct schedule *schedule, const struct span *mine)
{
    const struct team *team = &schedule->teams->all;
    return schedule_bytes(schedule, team->rank == 0 ? span_size(mine) * (size_t)team->size : 0);
}

struct span local_gather_packed(struct schedule *schedule, const struct span *mine)
{
    struct span packed = packed_room(schedule, mine);
    struct pieces all = pieces_like(span_of_bytes(packed.base, span_size(mine)));
    local_gather(schedule, mine, &all, 0, false);
    return packed;
}

/* The root of an intercommunicator deals with the remote rank 0 alone, or with each remote rank. */
static void serve_remote_group(struct schedule *schedule, const struct pieces *all, bool varied,
                               transfer_step *step)
{
    const struct team *across = schedule->across;
    if (!varied && suits_tree(across, span_size(&all->first))) {
        struct span whole = span_part(&all->first, 0, all->first.count * across->size);
        step(schedule, across, 0, &whole);
    } else {
        transfer_pieces(schedule, across, all, NOT_A_MEMBER, step);
    }
    schedule_wait(schedule);
}

void schedule_gather(struct schedule *schedule, const struct span *mine, const struct pieces *all,
                     int root, bool varied)
{
    if (!schedule->across) {
        local_gather(schedule, mine, all, root, varied);
    } else if (root == MPI_ROOT) {
        serve_remote_group(schedule, all, varied, schedule_receive);
    } else if (root != MPI_PROC_NULL) {
        bool by_tree = !varied && suits_tree(&schedule->teams->all, span_size(mine));
        struct span out = by_tree ? local_gather_packed(schedule, mine) : *mine;
        schedule_send(schedule, schedule->across, root, &out);
        schedule_wait(schedule);
    }
}

static void scatter_from_remote_root(struct schedule *schedule, const struct span *mine, int root)
{
    struct span packed = packed_room(schedule, mine);
    struct pieces all = pieces_like(span_of_bytes(packed.base, span_size(mine)));
    schedule_await(schedule, schedule->across, root, &packed);
    local_scatter(schedule, &all, mine, 0, false);
}

void schedule_scatter(struct schedule *schedule, const struct pieces *all, const struct span *mine,
                      int root, bool varied)
{
    if (!schedule->across)
        local_scatter(schedule, all, mine, root, varied);
    else if (root == MPI_ROOT)
        serve_remote_group(schedule, all, varied, schedule_send);
    else if (root == MPI_PROC_NULL)
        return;
    else if (!varied && suits_tree(&schedule->teams->all, span_size(mine)))
        scatter_from_remote_root(schedule, mine, root);
    else
        schedule_await(schedule, schedule->across, root, mine);
}
