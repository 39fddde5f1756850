/* Allgather. It works in the receive buffer if the pieces lie end to end there in the order needed,
 * and otherwise in a packed copy. The messages are the same either way, so ranks need not agree. */
#include "mpi/coll/algorithms.h"

/* The pieces as one array. */
struct assembly {
    const struct pieces *pieces;
    const struct team *team;
    struct division division;
    bool packed;
};

static struct span piece_for_share(const struct assembly *assembly, int member)
{
    return piece_of(assembly->pieces, team_rank_in_context(assembly->team, member));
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

static struct assembly assemble(struct schedule *schedule, const struct pieces *pieces,
                                const struct team *team)
{
    struct assembly assembly = {.pieces = pieces, .team = team};
    if (!pieces->listed && !team->ranks) {
        assembly.division.whole = span_part(&pieces->first, 0, pieces->first.count * team->size);
        return assembly;
    }
    int64_t *starts = schedule_starts(schedule, team->size);
    assembly.division.starts = starts;
    assembly.packed = !lie_end_to_end(&assembly, starts, &assembly.division.whole);
    if (!assembly.packed)
        return assembly;
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_for_share(&assembly, member);
        starts[member + 1] = starts[member] + (int64_t)span_size(&piece);
    }
    assembly.division.whole = schedule_bytes(schedule, (size_t)starts[team->size]);
    return assembly;
}

static void disassemble(struct schedule *schedule, const struct assembly *assembly)
{
    for (int member = 0; assembly->packed && member < assembly->team->size; member++) {
        struct span from = division_share(&assembly->division, assembly->team, member);
        struct span to = piece_for_share(assembly, member);
        schedule_copy(schedule, &from, &to);
    }
}

/* Each host's shares come together at its leader, and cross the network just once. */
static void allgather_by_hosts(struct schedule *schedule, const struct hosts *hosts,
                               const struct division *division)
{
    struct division here = division_here(schedule, division);
    division_gather(schedule, &hosts->here, &here, 0);
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(schedule, division);
        division_allgather(schedule, &hosts->leaders, &by_host, NOT_A_MEMBER);
    }
    team_bcast(schedule, &hosts->here, &division->whole, 0);
}

static void allgather_within(struct schedule *schedule, const struct span *mine,
                             const struct pieces *all)
{
    const struct hosts *hosts = schedule->teams->hosts;
    const struct team *team = hosts ? &hosts->sorted : &schedule->teams->all;
    struct assembly assembly = assemble(schedule, all, team);
    struct span own = mine ? *mine : piece_for_share(&assembly, team->rank);
    struct span share = division_share(&assembly.division, team, team->rank);
    schedule_copy(schedule, &own, &share);
    if (hosts)
        allgather_by_hosts(schedule, hosts, &assembly.division);
    else
        division_allgather(schedule, team, &assembly.division, NOT_A_MEMBER);
    disassemble(schedule, &assembly);
}

/* Each group's rank 0 collects the other group's pieces, and broadcasts them. In the v form it does
 * not know the sizes of its own group's pieces, so they go to the other directly. */
static void allgather_across(struct schedule *schedule, const struct span *mine,
                             const struct pieces *all)
{
    const struct team *across = schedule->across;
    struct assembly assembly = assemble(schedule, all, across);
    struct span out = all->listed ? *mine : local_gather_packed(schedule, mine);
    schedule_send(schedule, across, 0, &out);
    if (schedule->teams->all.rank == 0 && !all->listed)
        schedule_receive(schedule, across, 0, &assembly.division.whole);
    for (int rank = 0; schedule->teams->all.rank == 0 && all->listed && rank < across->size;
         rank++) {
        struct span share = division_share(&assembly.division, across, rank);
        schedule_receive(schedule, across, rank, &share);
    }
    schedule_wait(schedule);
    local_bcast(schedule, &assembly.division.whole, 0);
    disassemble(schedule, &assembly);
}

void schedule_allgather(struct schedule *schedule, const struct span *mine,
                        const struct pieces *all)
{
    if (schedule->across)
        allgather_across(schedule, mine, all);
    else
        allgather_within(schedule, mine, all);
}
