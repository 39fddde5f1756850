/* Inclusive and exclusive scans. Lower ranks' data is always the left operand. */
#include "mpi/coll/algorithms.h"

enum {
    PIPELINE_SEGMENT_SIZE = 64 * 1024
};

/* After the round at distance n, a rank's partial result covers the 2n ranks that end with it.
 * Returns the inclusive result, whichever kind was asked for. */
static struct span scan_by_doubling(struct plan *plan, const struct team *team,
                                    const struct reduction *reduction, bool exclusive)
{
    const struct reducer *reducer = &reduction->reducer;
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    struct span partial = exclusive ? plan_like(plan, &mine) : result;
    struct span incoming = plan_like(plan, &mine);
    plan_copy(plan, &mine, &partial);
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            plan_send(plan, team, (int)(team->rank + distance), &partial);
        if (team->rank < distance)
            continue;
        plan_await(plan, team, (int)(team->rank - distance), &incoming);
        plan_reduce_locally(plan, reducer, incoming.base, partial.base, &partial);
        if (exclusive && distance == 1)
            plan_copy(plan, &incoming, &result);
        else if (exclusive)
            plan_reduce_locally(plan, reducer, incoming.base, result.base, &result);
    }
    plan_wait(plan);
    return partial;
}

/* Each host scans its own ranks, and its last rank then has the host's total. Those ranks alone use
 * the network, to learn what the earlier hosts come to. */
static void scan_by_hosts(struct plan *plan, const struct hosts *hosts,
                          const struct reduction *reduction, bool exclusive)
{
    const struct team *here = &hosts->here;
    int host = hosts->host[plan->teams->all.rank];
    struct span total = scan_by_doubling(plan, here, reduction, exclusive);
    struct span earlier = plan_like(plan, &total);
    if (here->rank == here->size - 1) {
        struct team lasts = hosts->leaders;
        int *ranks = plan_allocate(plan, (size_t)lasts.size * sizeof *ranks);
        for (int i = 0; i < lasts.size; i++)
            ranks[i] = hosts->first[i + 1] - 1;
        lasts.ranks = ranks;
        lasts.rank = host;
        struct reduction totals = *reduction;
        totals.mine = total.base;
        totals.result = earlier.base;
        scan_by_doubling(plan, &lasts, &totals, true);
    }
    if (host == 0)
        return;
    team_bcast(plan, here, &earlier, here->size - 1);
    struct span result = reduction_span(reduction, reduction->result);
    if (exclusive && here->rank == 0)
        plan_copy(plan, &earlier, &result);
    else
        plan_reduce_locally(plan, &reduction->reducer, earlier.base, result.base, &result);
}

/* Segments flow down the chain of ranks, so the data crosses each link once. One segment is sent
 * while the next is received. */
static void scan_by_pipeline(struct plan *plan, const struct team *team,
                             const struct reduction *reduction, bool exclusive, int64_t length)
{
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    struct span model = span_part(&mine, 0, length);
    struct span incoming = plan_like(plan, &model);
    struct span outgoing = exclusive ? plan_like(plan, &model) : model;
    for (int64_t done = 0; done < mine.count; done += length) {
        int64_t count = mine.count - done < length ? mine.count - done : length;
        struct span own = span_part(&mine, done, count);
        struct span out = span_part(&result, done, count);
        struct span sum = exclusive ? span_part(&outgoing, 0, count) : out;
        incoming.count = count;
        if (team->rank == 0) {
            plan_wait(plan);
            plan_copy(plan, &own, &sum);
        } else {
            plan_await(plan, team, team->rank - 1, &incoming);
            plan_reduce_locally(plan, &reduction->reducer, incoming.base, own.base, &sum);
            if (exclusive)
                plan_copy(plan, &incoming, &out);
        }
        if (team->rank < team->size - 1)
            plan_send(plan, team, team->rank + 1, &sum);
    }
    plan_wait(plan);
}

void plan_scan(struct plan *plan, const struct reduction *reduction, bool exclusive)
{
    const struct team *team = &plan->teams->all;
    const struct hosts *hosts = plan->teams->hosts;
    int64_t element_size = reduction->reducer.type->layout.size;
    if (element_size == 0)
        return;
    /* Filling the chain takes as long as a segment for each rank. */
    int64_t length = (PIPELINE_SEGMENT_SIZE - 1) / element_size + 1;
    if (reduction->count / length >= team->size / 2 + 1)
        scan_by_pipeline(plan, team, reduction, exclusive, length);
    else if (hosts && hosts->in_rank_order && !team->one_host)
        scan_by_hosts(plan, hosts, reduction, exclusive);
    else
        scan_by_doubling(plan, team, reduction, exclusive);
}
