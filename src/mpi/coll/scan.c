/* Inclusive and exclusive scans. Lower ranks' data is always the left operand. */
#include "mpi/coll/algorithms.h"

enum {
    PIPELINE_SEGMENT_SIZE = 64 * 1024
};

/* After the round at distance n, a rank's partial result covers the 2n ranks that end with it.
 * Returns the inclusive result, whichever kind was asked for. */
static struct span scan_by_doubling(struct schedule *schedule, const struct team *team,
                                    const struct reduction *reduction, bool exclusive)
{
    const struct reducer *reducer = &reduction->reducer;
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    struct span partial = exclusive ? schedule_like(schedule, &mine) : result;
    struct span incoming = schedule_like(schedule, &mine);
    schedule_copy(schedule, &mine, &partial);
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            schedule_send(schedule, team, (int)(team->rank + distance), &partial);
        if (team->rank < distance)
            continue;
        schedule_await(schedule, team, (int)(team->rank - distance), &incoming);
        schedule_reduce_locally(schedule, reducer, incoming.base, partial.base, &partial);
        if (exclusive && distance == 1)
            schedule_copy(schedule, &incoming, &result);
        else if (exclusive)
            schedule_reduce_locally(schedule, reducer, incoming.base, result.base, &result);
    }
    schedule_wait(schedule);
    return partial;
}

/* Each host scans its own ranks, and its last rank then has the host's total. Those ranks alone use
 * the network, to learn what the earlier hosts come to. */
static void scan_by_hosts(struct schedule *schedule, const struct hosts *hosts,
                          const struct reduction *reduction, bool exclusive)
{
    const struct team *here = &hosts->here;
    struct span total = scan_by_doubling(schedule, here, reduction, exclusive);
    struct span earlier = schedule_like(schedule, &total);
    if (here->rank == here->size - 1) {
        struct team lasts = hosts->leaders;
        lasts.ranks = &hosts->last_ranks;
        lasts.rank = hosts->own;
        struct reduction totals = *reduction;
        totals.mine = total.base;
        totals.result = earlier.base;
        scan_by_doubling(schedule, &lasts, &totals, true);
    }
    if (hosts->own == 0)
        return;
    team_bcast(schedule, here, &earlier, here->size - 1);
    struct span result = reduction_span(reduction, reduction->result);
    if (exclusive && here->rank == 0)
        schedule_copy(schedule, &earlier, &result);
    else
        schedule_reduce_locally(schedule, &reduction->reducer, earlier.base, result.base, &result);
}

/* Segments flow down the chain of ranks, so the data crosses each link once. One segment is sent
 * while the next is received. */
static void scan_by_pipeline(struct schedule *schedule, const struct team *team,
                             const struct reduction *reduction, bool exclusive, int64_t length)
{
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    struct span model = span_part(&mine, 0, length);
    struct span incoming = schedule_like(schedule, &model);
    struct span outgoing = exclusive ? schedule_like(schedule, &model) : model;
    for (int64_t done = 0; done < mine.count; done += length) {
        int64_t count = mine.count - done < length ? mine.count - done : length;
        struct span own = span_part(&mine, done, count);
        struct span out = span_part(&result, done, count);
        struct span sum = exclusive ? span_part(&outgoing, 0, count) : out;
        incoming.count = count;
        if (team->rank == 0) {
            schedule_wait(schedule);
            schedule_copy(schedule, &own, &sum);
        } else {
            schedule_await(schedule, team, team->rank - 1, &incoming);
            schedule_reduce_locally(schedule, &reduction->reducer, incoming.base, own.base, &sum);
            if (exclusive)
                schedule_copy(schedule, &incoming, &out);
        }
        if (team->rank < team->size - 1)
            schedule_send(schedule, team, team->rank + 1, &sum);
    }
    schedule_wait(schedule);
}

void schedule_scan(struct schedule *schedule, const struct reduction *reduction, bool exclusive)
{
    const struct team *team = &schedule->teams->all;
    const struct hosts *hosts = schedule->teams->hosts;
    int64_t element_size = reduction->reducer.type->layout.size;
    if (element_size == 0)
        return;
    /* Filling the chain takes as long as a segment for each rank. */
    int64_t length = (PIPELINE_SEGMENT_SIZE - 1) / element_size + 1;
    if (reduction->count / length >= team->size / 2 + 1)
        scan_by_pipeline(schedule, team, reduction, exclusive, length);
    else if (hosts && hosts->in_rank_order && !team->one_host)
        scan_by_hosts(schedule, hosts, reduction, exclusive);
    else
        scan_by_doubling(schedule, team, reduction, exclusive);
}
