/* Reduce, allreduce and reduce-scatter.
 *
 * The order of operands never depends on when messages arrive. An element of the result is either
 * computed on one rank, or on several from the same operands in the same order. So every rank, and
 * every run that is placed alike, gets the same bits. */
#include "mpi/coll/algorithms.h"

enum {
    /* Within a host, data is reduced in segments that stay in the cache from one use to the next.
     * This much is for each rank. Crowded ranks have what they can send with no rendezvous. */
    SEGMENT_SIZE = 256 * 1024,
    CROWDED_SEGMENT_SIZE = 64 * 1024,
    /* Shares from this size up are worth the many rounds of a ring, in a crowded team. */
    RING_SHARE_MIN = 16 * 1024,
    /* Between hosts, segments only bound the scratch memory. */
    NETWORK_SEGMENT_SIZE = 1024 * 1024,
};

static bool suits_shares(const struct team *team, const struct reduction *reduction)
{
    size_t size = (size_t)(reduction->count * reduction->reducer.type->layout.size);
    return size >= LARGE_DATA && reduction->count >= team->size;
}

/* Subtrees are ranges of members, so operands are in rank order if the root is member 0. */
static void reduce_up_tree(struct schedule *schedule, const struct team *team,
                           const struct reduction *reduction, int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    struct span partial = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    if (tree.child_count > 0) {
        struct span sum = team->rank == root ? result : schedule_like(schedule, &partial);
        struct span incoming = schedule_like(schedule, &partial);
        for (int i = 0; i < tree.child_count; i++) {
            const struct span *into = partial.base == sum.base ? &incoming : &sum;
            schedule_await(schedule, team, tree.children[i].member, into);
            schedule_reduce_locally(schedule, &reduction->reducer, partial.base, into->base, &sum);
            partial = sum;
        }
    }
    if (team->rank == root) {
        schedule_copy(schedule, &partial, &result);
    } else {
        schedule_send(schedule, team, tree.parent, &partial);
        schedule_wait(schedule);
    }
}

static void reduce_by_way_of_first(struct schedule *schedule, const struct team *team,
                                   const struct reduction *reduction, int root)
{
    struct span result = reduction_span(reduction, reduction->result);
    struct span sum = team->rank == 0 ? schedule_like(schedule, &result) : result;
    struct reduction to_first = *reduction;
    to_first.result = sum.base;
    reduce_up_tree(schedule, team, &to_first, 0);
    if (team->rank == 0)
        schedule_send(schedule, team, root, &sum);
    if (team->rank == root)
        schedule_receive(schedule, team, 0, &result);
    schedule_wait(schedule);
}

static void team_reduce(struct schedule *schedule, const struct team *team,
                        const struct reduction *reduction, int root)
{
    if (team->size > 2 && suits_shares(team, reduction)) {
        struct span result = reduction_span(reduction, reduction->result);
        struct division work = {.whole =
                                    team->rank == root ? result : schedule_like(schedule, &result)};
        division_reduce(schedule, team, &reduction->reducer, reduction->mine, &work);
        division_gather(schedule, team, &work, root);
    } else if (root == 0 || reduction->reducer.op->commutative) {
        reduce_up_tree(schedule, team, reduction, root);
    } else {
        reduce_by_way_of_first(schedule, team, reduction, root);
    }
}

/* Swaps with a partner's partial result, and puts the lower rank's on the left. */
static ALWAYS_INLINE void combine(struct schedule *schedule, const struct team *team,
                                  const struct reducer *reducer, int partner,
                                  const struct span *partial, const struct span *incoming,
                                  const struct span *result)
{
    schedule_await(schedule, team, partner, incoming);
    const void *left = partner < team->rank ? incoming->base : partial->base;
    const void *right = partner < team->rank ? partial->base : incoming->base;
    schedule_reduce_locally(schedule, reducer, left, right, result);
}

/* Recursive doubling needs a power of two. To get one, each of the first few even members hands its
 * data to the next, sits out, and is told the result. */
static void allreduce_by_doubling(struct schedule *schedule, const struct team *team,
                                  const struct reduction *reduction)
{
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    int players = 1 << (31 - __builtin_clz((unsigned)team->size));
    int pairs = team->size - players;
    bool paired = team->rank < 2 * pairs;
    if (paired && team->rank % 2 == 0) {
        schedule_send(schedule, team, team->rank + 1, &mine);
        schedule_wait(schedule);
        schedule_await(schedule, team, team->rank + 1, &result);
        return;
    }

    const struct span *partial = &mine;
    struct span incoming = schedule_like(schedule, &mine);
    if (paired) {
        combine(schedule, team, &reduction->reducer, team->rank - 1, partial, &incoming, &result);
        partial = &result;
    }
    int place = paired ? team->rank / 2 : team->rank - pairs;
    for (int bit = 1; bit < players; bit *= 2) {
        int other = place ^ bit;
        int partner = other < pairs ? 2 * other + 1 : other + pairs;
        schedule_send(schedule, team, partner, partial);
        combine(schedule, team, &reduction->reducer, partner, partial, &incoming, &result);
        partial = &result;
    }
    if (paired) {
        schedule_send(schedule, team, team->rank - 1, &result);
        schedule_wait(schedule);
    }
    if (partial != &result)
        schedule_copy(schedule, partial, &result);
}

/* In a ring each member has one source, so few channels compete for a crowded team's caches. */
static void allreduce_in_shares(struct schedule *schedule, const struct team *team,
                                const struct reduction *reduction)
{
    struct division work = {.whole = reduction_span(reduction, reduction->result)};
    if (team->crowded && team->size > 2 && reduction->reducer.op->commutative &&
        span_size(&work.whole) >= (size_t)team->size * RING_SHARE_MIN) {
        division_allreduce_by_ring(schedule, team, &reduction->reducer, reduction->mine, &work);
    } else {
        division_reduce(schedule, team, &reduction->reducer, reduction->mine, &work);
        division_allgather(schedule, team, &work, NOT_A_MEMBER);
    }
}

static void team_allreduce(struct schedule *schedule, const struct team *team,
                           const struct reduction *reduction)
{
    if (suits_shares(team, reduction)) {
        allreduce_in_shares(schedule, team, reduction);
    } else {
        allreduce_by_doubling(schedule, team, reduction);
    }
}

/* The hosts, if each one's data may be reduced first without changing the result. On a single host
 * that pays only for small data: the leader would do much of the work while the others took turns
 * at waiting for it. */
static const struct hosts *hosts_for(const struct schedule *schedule,
                                     const struct reduction *reduction)
{
    const struct hosts *hosts = schedule->teams->hosts;
    if (likely(!hosts) || (hosts->leaders.size == 1 && suits_shares(&hosts->here, reduction)))
        return NULL;
    return hosts->in_rank_order || reduction->reducer.op->commutative ? hosts : NULL;
}

static void reduce_segment(struct schedule *schedule, const struct reduction *reduction, int root)
{
    const struct hosts *hosts = hosts_for(schedule, reduction);
    if (!hosts) {
        team_reduce(schedule, &schedule->teams->all, reduction, root);
        return;
    }
    struct rooted_teams teams = rooted_teams_of(schedule, root);
    bool leads = teams.leaders.rank != NOT_A_MEMBER;
    struct reduction phase = *reduction;
    if (leads && schedule->teams->all.rank != root) {
        struct span mine = reduction_span(reduction, reduction->mine);
        phase.result = schedule_like(schedule, &mine).base;
    }
    team_reduce(schedule, &hosts->here, &phase, teams.root_here);
    phase.mine = phase.result;
    if (leads)
        team_reduce(schedule, &teams.leaders, &phase, teams.leaders_root);
}

static void allreduce_segment(struct schedule *schedule, const struct reduction *reduction)
{
    const struct hosts *hosts = hosts_for(schedule, reduction);
    if (likely(!hosts)) {
        team_allreduce(schedule, &schedule->teams->all, reduction);
        return;
    }
    team_reduce(schedule, &hosts->here, reduction, 0);
    struct reduction between = *reduction;
    between.mine = reduction->result;
    if (hosts->leaders.rank != NOT_A_MEMBER && hosts->leaders.size > 1)
        team_allreduce(schedule, &hosts->leaders, &between);
    struct span result = reduction_span(reduction, reduction->result);
    team_bcast(schedule, &hosts->here, &result, 0);
}

/* The root is NOT_A_MEMBER if everyone gets the result. */
static void reduce_in_segments(struct schedule *schedule, const struct reduction *reduction,
                               int root)
{
    const struct team *team = &schedule->teams->all;
    const struct layout *layout = &reduction->reducer.type->layout;
    int64_t size = team->one_host ? SEGMENT_SIZE : NETWORK_SEGMENT_SIZE;
    size = team->crowded ? CROWDED_SEGMENT_SIZE : size;
    int64_t length = (size * team->size - 1) / layout->size + 1;
    for (int64_t done = 0; done < reduction->count; done += length) {
        struct reduction segment = {
            .reducer = reduction->reducer,
            .mine = displace(reduction->mine, done * layout->extent),
            .result = displace(reduction->result, done * layout->extent),
            .count = reduction->count - done < length ? reduction->count - done : length,
        };
        struct scratch_mark mark = schedule->scratch;
        if (root == NOT_A_MEMBER)
            allreduce_segment(schedule, &segment);
        else
            reduce_segment(schedule, &segment, root);
        schedule->scratch = mark;
    }
}

static bool is_one_segment(const struct reduction *reduction)
{
    return reduction->count * reduction->reducer.type->layout.size <= SEGMENT_SIZE;
}

static void local_reduce(struct schedule *schedule, const struct reduction *reduction, int root)
{
    if (is_one_segment(reduction))
        reduce_segment(schedule, reduction, root);
    else
        reduce_in_segments(schedule, reduction, root);
}

/* Reduces the local group's data into scratch memory at its rank 0. Elsewhere the span is empty. */
static struct span reduce_to_scratch(struct schedule *schedule, const struct reduction *reduction)
{
    struct span sum = reduction_span(reduction, NULL);
    if (schedule->teams->all.rank == 0)
        sum = schedule_like(schedule, &sum);
    else
        sum.count = 0;
    struct reduction to_first = *reduction;
    to_first.result = sum.base;
    local_reduce(schedule, &to_first, 0);
    return sum;
}

void schedule_reduce(struct schedule *schedule, const struct reduction *reduction, int root)
{
    if (!schedule->across) {
        local_reduce(schedule, reduction, root);
    } else if (root == MPI_ROOT) {
        struct span result = reduction_span(reduction, reduction->result);
        schedule_await(schedule, schedule->across, 0, &result);
    } else if (root != MPI_PROC_NULL) {
        struct span sum = reduce_to_scratch(schedule, reduction);
        schedule_send(schedule, schedule->across, root, &sum);
        schedule_wait(schedule);
    }
}

/* Sends the local group's result to the remote rank 0, and receives theirs at ours. */
static void swap_results(struct schedule *schedule, const struct span *ours,
                         const struct span *theirs)
{
    if (schedule->teams->all.rank == 0) {
        schedule_send(schedule, schedule->across, 0, ours);
        schedule_await(schedule, schedule->across, 0, theirs);
    }
}

static OUT_OF_LINE void allreduce_across(struct schedule *schedule,
                                         const struct reduction *reduction)
{
    struct span sum = reduce_to_scratch(schedule, reduction);
    struct span result = reduction_span(reduction, reduction->result);
    swap_results(schedule, &sum, &result);
    local_bcast(schedule, &result, 0);
}

void schedule_allreduce(struct schedule *schedule, const struct reduction *reduction)
{
    if (unlikely(schedule->across))
        allreduce_across(schedule, reduction);
    else if (likely(is_one_segment(reduction)))
        allreduce_segment(schedule, reduction);
    else
        reduce_in_segments(schedule, reduction, NOT_A_MEMBER);
}

/* The shares are in rank order, and those of one host cross the network together if they can. */
static void scatter_from_first(struct schedule *schedule, const struct division *division)
{
    const struct hosts *hosts = schedule->teams->hosts;
    if (!hosts || !hosts->in_rank_order) {
        division_scatter(schedule, &schedule->teams->all, division, 0);
        return;
    }
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(schedule, division);
        division_scatter(schedule, &hosts->leaders, &by_host, 0);
    }
    struct division here = division_here(schedule, division);
    division_scatter(schedule, &hosts->here, &here, 0);
}

/* Reduces all of the data at rank 0, and scatters the result from there. */
static void reduce_then_scatter(struct schedule *schedule, const struct reduction *reduction,
                                struct division *work)
{
    const struct team *team = &schedule->teams->all;
    struct span sum = reduce_to_scratch(schedule, reduction);
    work->whole =
        team->rank == 0 && !schedule->across ? sum : schedule_like(schedule, &work->whole);
    if (schedule->across)
        swap_results(schedule, &sum, &work->whole);
    scatter_from_first(schedule, work);
}

/* Each host sends the others one partial result, not one for each of its ranks. */
static void reduce_scatter_by_hosts(struct schedule *schedule, const struct reduction *reduction,
                                    const struct division *work)
{
    const struct hosts *hosts = schedule->teams->hosts;
    struct reduction here = *reduction;
    here.result = work->whole.base;
    team_reduce(schedule, &hosts->here, &here, 0);
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(schedule, work);
        division_reduce(schedule, &hosts->leaders, &reduction->reducer, here.result, &by_host);
    }
    struct division shares_here = division_here(schedule, work);
    division_scatter(schedule, &hosts->here, &shares_here, 0);
}

void schedule_reduce_scatter(struct schedule *schedule, const struct reduction *reduction,
                             const int64_t *starts)
{
    const struct team *team = &schedule->teams->all;
    struct division work = {reduction_span(reduction, reduction->mine), starts};
    const struct hosts *hosts = schedule->teams->hosts;
    bool small = span_size(&work.whole) < LARGE_DATA;
    if (schedule->across || (small && (hosts || !reduction->reducer.op->commutative))) {
        reduce_then_scatter(schedule, reduction, &work);
    } else {
        work.whole = schedule_like(schedule, &work.whole);
        if (hosts && hosts->in_rank_order && !team->one_host)
            reduce_scatter_by_hosts(schedule, reduction, &work);
        else
            division_reduce(schedule, team, &reduction->reducer, reduction->mine, &work);
    }
    struct span share = division_share(&work, team, team->rank);
    struct span result = {reduction->result, share.count, share.layout};
    schedule_copy(schedule, &share, &result);
}
