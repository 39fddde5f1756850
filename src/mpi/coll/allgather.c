/* Allgather. It works in the receive buffer if the pieces lie end to end there in the order needed,
 * and otherwise in a packed copy. The messages are the same either way, so ranks need not agree. */
#include "mpi/coll/algorithms.h"

/* The pieces as one array. */
struct assembly {
    const struct pieces *pieces;
    const struct team *team;
    const int *order; /* which piece each share is; NULL if they are in order */
    struct division division;
    bool packed;
};

static struct span piece_for_share(const struct assembly *assembly, int member)
{
    return piece_of(assembly->pieces, assembly->order ? assembly->order[member] : member);
}

/* Counts elements into starts. Returns false at the first piece that does not follow the last. */
static bool lie_end_to_end(const struct assembly *assembly, int64_t *starts, struct span *whole)
{
    *whole = piece_for_share(assembly, 0);
    whole->count = 0;
    for (int member = 0; member < assembly->team->size; member++) {
        struct span piece = piece_for_share(assembly, member);
        if (whole->count == 0)
            whole->base = piece.base;
        if (piece.count > 0 && piece.base != span_part(whole, whole->count, 0).base)
            return false;
        whole->count += piece.count;
        starts[member + 1] = whole->count;
    }
    return true;
}

static struct assembly assemble(struct plan *plan, const struct pieces *pieces,
                                const struct team *team, const int *order)
{
    struct assembly assembly = {.pieces = pieces, .team = team, .order = order};
    if (!pieces->listed && !order) {
        assembly.division.whole = span_part(&pieces->first, 0, pieces->first.count * team->size);
        return assembly;
    }
    int64_t *starts = plan_starts(plan, team->size);
    assembly.division.starts = starts;
    assembly.packed = !lie_end_to_end(&assembly, starts, &assembly.division.whole);
    if (!assembly.packed)
        return assembly;
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_for_share(&assembly, member);
        starts[member + 1] = starts[member] + (int64_t)span_size(&piece);
    }
    assembly.division.whole = plan_bytes(plan, (size_t)starts[team->size]);
    return assembly;
}

static void disassemble(struct plan *plan, const struct assembly *assembly)
{
    for (int member = 0; assembly->packed && member < assembly->team->size; member++) {
        struct span from = division_share(&assembly->division, assembly->team, member);
        struct span to = piece_for_share(assembly, member);
        plan_copy(plan, &from, &to);
    }
}

/* Each host's shares come together at its leader, and cross the network just once. */
static void allgather_by_hosts(struct plan *plan, const struct hosts *hosts,
                               const struct division *division)
{
    struct division here = division_here(plan, division);
    division_gather(plan, &hosts->here, &here, 0);
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(plan, division);
        division_allgather(plan, &hosts->leaders, &by_host, NOT_A_MEMBER);
    }
    team_bcast(plan, &hosts->here, &division->whole, 0);
}

static void allgather_within(struct plan *plan, const struct span *mine, const struct pieces *all)
{
    const struct hosts *hosts = plan->teams->hosts;
    const struct team *team = hosts ? &hosts->sorted : &plan->teams->all;
    const int *order = hosts && !hosts->in_rank_order ? team->ranks : NULL;
    struct assembly assembly = assemble(plan, all, team, order);
    struct span own = mine ? *mine : piece_for_share(&assembly, team->rank);
    struct span share = division_share(&assembly.division, team, team->rank);
    plan_copy(plan, &own, &share);
    if (hosts)
        allgather_by_hosts(plan, hosts, &assembly.division);
    else
        division_allgather(plan, team, &assembly.division, NOT_A_MEMBER);
    disassemble(plan, &assembly);
}

/* Each group's rank 0 collects the other group's pieces, and broadcasts them. In the v form it does
 * not know the sizes of its own group's pieces, so they go to the other directly. */
static void allgather_across(struct plan *plan, const struct span *mine, const struct pieces *all)
{
    const struct team *across = plan->across;
    struct assembly assembly = assemble(plan, all, across, NULL);
    struct span out = all->listed ? *mine : local_gather_packed(plan, mine);
    plan_send(plan, across, 0, &out);
    if (plan->teams->all.rank == 0 && !all->listed)
        plan_receive(plan, across, 0, &assembly.division.whole);
    for (int rank = 0; plan->teams->all.rank == 0 && all->listed && rank < across->size; rank++) {
        struct span share = division_share(&assembly.division, across, rank);
        plan_receive(plan, across, rank, &share);
    }
    plan_wait(plan);
    local_bcast(plan, &assembly.division.whole, 0);
    disassemble(plan, &assembly);
}

void plan_allgather(struct plan *plan, const struct span *mine, const struct pieces *all)
{
    if (plan->across)
        allgather_across(plan, mine, all);
    else
        allgather_within(plan, mine, all);
}
