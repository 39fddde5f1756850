/* Gather and scatter. Small pieces of one size travel along a tree, packed. Large ones go directly,
 * since the root's link is the limit; so do the v forms, whose sizes only the root knows. */
#include "mpi/coll/algorithms.h"

enum {
    TREE_PIECE_MAX = 1024,
    TREE_TEAM_MIN = 8,
};

typedef void transfer_step(struct plan *plan, const struct team *team, int member,
                           const struct span *span);

static void transfer_pieces(struct plan *plan, const struct team *team, const struct pieces *pieces,
                            int own, transfer_step *step)
{
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_of(pieces, member);
        if (member != own)
            step(plan, team, member, &piece);
        if (member % PEERS_AT_ONCE == PEERS_AT_ONCE - 1)
            plan_wait(plan);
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

static struct staging stage(struct plan *plan, size_t piece_size, int root)
{
    const struct hosts *hosts = plan->teams->hosts;
    const struct team *team = hosts ? &hosts->sorted : &plan->teams->all;
    return (struct staging){
        .team = team,
        .division.whole = plan_bytes(plan, piece_size * (size_t)team->size),
        .root = hosts ? hosts->place[root] : root,
    };
}

static struct span staged_piece(const struct plan *plan, const struct staging *staging, int rank)
{
    const struct hosts *hosts = plan->teams->hosts;
    return division_share(&staging->division, staging->team, hosts ? hosts->place[rank] : rank);
}

static void gather_along_tree(struct plan *plan, const struct span *mine, const struct pieces *all,
                              int root, size_t piece_size)
{
    const struct team *team = &plan->teams->all;
    struct staging staging = stage(plan, piece_size, root);
    struct span own = staged_piece(plan, &staging, team->rank);
    if (team->rank != root)
        plan_copy(plan, mine, &own);
    division_gather(plan, staging.team, &staging.division, staging.root);
    for (int rank = 0; rank < team->size && team->rank == root; rank++) {
        struct span from = staged_piece(plan, &staging, rank);
        struct span to = piece_of(all, rank);
        if (rank != root)
            plan_copy(plan, &from, &to);
    }
}

static void local_gather(struct plan *plan, const struct span *mine, const struct pieces *all,
                         int root, bool varied)
{
    const struct team *team = &plan->teams->all;
    bool is_root = team->rank == root;
    struct span own = is_root ? piece_of(all, root) : *mine;
    if (!varied && suits_tree(team, span_size(&own)))
        gather_along_tree(plan, mine, all, root, span_size(&own));
    else if (is_root)
        transfer_pieces(plan, team, all, root, plan_receive);
    else
        plan_send(plan, team, root, mine);
    if (is_root && mine)
        plan_copy(plan, mine, &own);
    plan_wait(plan);
}

static void scatter_along_tree(struct plan *plan, const struct pieces *all, const struct span *mine,
                               int root, size_t piece_size)
{
    const struct team *team = &plan->teams->all;
    struct staging staging = stage(plan, piece_size, root);
    for (int rank = 0; rank < team->size && team->rank == root; rank++) {
        struct span from = piece_of(all, rank);
        struct span to = staged_piece(plan, &staging, rank);
        plan_copy(plan, &from, &to);
    }
    division_scatter(plan, staging.team, &staging.division, staging.root);
    struct span own = staged_piece(plan, &staging, team->rank);
    if (team->rank != root)
        plan_copy(plan, &own, mine);
}

static void local_scatter(struct plan *plan, const struct pieces *all, const struct span *mine,
                          int root, bool varied)
{
    const struct team *team = &plan->teams->all;
    bool is_root = team->rank == root;
    struct span own = is_root ? piece_of(all, root) : *mine;
    if (!varied && suits_tree(team, span_size(&own)))
        scatter_along_tree(plan, all, mine, root, span_size(&own));
    else if (is_root)
        transfer_pieces(plan, team, all, root, plan_send);
    else
        plan_await(plan, team, root, mine);
    if (is_root && mine)
        plan_copy(plan, &own, mine);
    plan_wait(plan);
}

/* Room at the local group's rank 0 for a packed piece like mine from each of its ranks. */
static struct span packed_room(struct plan *plan, const struct span *mine)
{
    const struct team *team = &plan->teams->all;
    return plan_bytes(plan, team->rank == 0 ? span_size(mine) * (size_t)team->size : 0);
}

struct span local_gather_packed(struct plan *plan, const struct span *mine)
{
    struct span packed = packed_room(plan, mine);
    struct pieces all = pieces_like(span_of_bytes(packed.base, span_size(mine)));
    local_gather(plan, mine, &all, 0, false);
    return packed;
}

/* The root of an intercommunicator deals with the remote rank 0 alone, or with each remote rank. */
static void serve_remote_group(struct plan *plan, const struct pieces *all, bool varied,
                               transfer_step *step)
{
    const struct team *across = plan->across;
    if (!varied && suits_tree(across, span_size(&all->first))) {
        struct span whole = span_part(&all->first, 0, all->first.count * across->size);
        step(plan, across, 0, &whole);
    } else {
        transfer_pieces(plan, across, all, NOT_A_MEMBER, step);
    }
    plan_wait(plan);
}

void plan_gather(struct plan *plan, const struct span *mine, const struct pieces *all, int root,
                 bool varied)
{
    if (!plan->across) {
        local_gather(plan, mine, all, root, varied);
    } else if (root == MPI_ROOT) {
        serve_remote_group(plan, all, varied, plan_receive);
    } else if (root != MPI_PROC_NULL) {
        bool by_tree = !varied && suits_tree(&plan->teams->all, span_size(mine));
        struct span out = by_tree ? local_gather_packed(plan, mine) : *mine;
        plan_send(plan, plan->across, root, &out);
        plan_wait(plan);
    }
}

static void scatter_from_remote_root(struct plan *plan, const struct span *mine, int root)
{
    struct span packed = packed_room(plan, mine);
    struct pieces all = pieces_like(span_of_bytes(packed.base, span_size(mine)));
    plan_await(plan, plan->across, root, &packed);
    local_scatter(plan, &all, mine, 0, false);
}

void plan_scatter(struct plan *plan, const struct pieces *all, const struct span *mine, int root,
                  bool varied)
{
    if (!plan->across)
        local_scatter(plan, all, mine, root, varied);
    else if (root == MPI_ROOT)
        serve_remote_group(plan, all, varied, plan_send);
    else if (root == MPI_PROC_NULL)
        return;
    else if (!varied && suits_tree(&plan->teams->all, span_size(mine)))
        scatter_from_remote_root(plan, mine, root);
    else
        plan_await(plan, plan->across, root, mine);
}
