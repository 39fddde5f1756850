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
static void reduce_up_tree(struct plan *plan, const struct team *team,
                           const struct reduction *reduction, int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    struct span partial = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    if (tree.child_count > 0) {
        struct span sum = team->rank == root ? result : plan_like(plan, &partial);
        struct span incoming = plan_like(plan, &partial);
        for (int i = 0; i < tree.child_count; i++) {
            const struct span *into = partial.base == sum.base ? &incoming : &sum;
            plan_await(plan, team, tree.children[i].member, into);
            plan_reduce_locally(plan, &reduction->reducer, partial.base, into->base, &sum);
            partial = sum;
        }
    }
    if (team->rank == root) {
        plan_copy(plan, &partial, &result);
    } else {
        plan_send(plan, team, tree.parent, &partial);
        plan_wait(plan);
    }
}

static void reduce_by_way_of_first(struct plan *plan, const struct team *team,
                                   const struct reduction *reduction, int root)
{
    struct span result = reduction_span(reduction, reduction->result);
    struct span sum = team->rank == 0 ? plan_like(plan, &result) : result;
    struct reduction to_first = *reduction;
    to_first.result = sum.base;
    reduce_up_tree(plan, team, &to_first, 0);
    if (team->rank == 0)
        plan_send(plan, team, root, &sum);
    if (team->rank == root)
        plan_receive(plan, team, 0, &result);
    plan_wait(plan);
}

static void team_reduce(struct plan *plan, const struct team *team,
                        const struct reduction *reduction, int root)
{
    if (team->size > 2 && suits_shares(team, reduction)) {
        struct span result = reduction_span(reduction, reduction->result);
        struct division work = {.whole = team->rank == root ? result : plan_like(plan, &result)};
        division_reduce(plan, team, &reduction->reducer, reduction->mine, &work);
        division_gather(plan, team, &work, root);
    } else if (root == 0 || reduction->reducer.op->commutative) {
        reduce_up_tree(plan, team, reduction, root);
    } else {
        reduce_by_way_of_first(plan, team, reduction, root);
    }
}

/* Swaps with a partner's partial result, and puts the lower rank's on the left. */
static ALWAYS_INLINE void combine(struct plan *plan, const struct team *team,
                                  const struct reducer *reducer, int partner,
                                  const struct span *partial, const struct span *incoming,
                                  const struct span *result)
{
    plan_await(plan, team, partner, incoming);
    const void *left = partner < team->rank ? incoming->base : partial->base;
    const void *right = partner < team->rank ? partial->base : incoming->base;
    plan_reduce_locally(plan, reducer, left, right, result);
}

/* Recursive doubling needs a power of two. To get one, each of the first few even members hands its
 * data to the next, sits out, and is told the result. */
static void allreduce_by_doubling(struct plan *plan, const struct team *team,
                                  const struct reduction *reduction)
{
    struct span mine = reduction_span(reduction, reduction->mine);
    struct span result = reduction_span(reduction, reduction->result);
    int players = 1 << (31 - __builtin_clz((unsigned)team->size));
    int pairs = team->size - players;
    bool paired = team->rank < 2 * pairs;
    if (paired && team->rank % 2 == 0) {
        plan_send(plan, team, team->rank + 1, &mine);
        plan_wait(plan);
        plan_await(plan, team, team->rank + 1, &result);
        return;
    }

    const struct span *partial = &mine;
    struct span incoming = plan_like(plan, &mine);
    if (paired) {
        combine(plan, team, &reduction->reducer, team->rank - 1, partial, &incoming, &result);
        partial = &result;
    }
    int place = paired ? team->rank / 2 : team->rank - pairs;
    for (int bit = 1; bit < players; bit *= 2) {
        int other = place ^ bit;
        int partner = other < pairs ? 2 * other + 1 : other + pairs;
        plan_send(plan, team, partner, partial);
        combine(plan, team, &reduction->reducer, partner, partial, &incoming, &result);
        partial = &result;
    }
    if (paired) {
        plan_send(plan, team, team->rank - 1, &result);
        plan_wait(plan);
    }
    if (partial != &result)
        plan_copy(plan, partial, &result);
}

/* In a ring each member has one source, so few channels compete for a crowded team's caches. */
static void allreduce_in_shares(struct plan *plan, const struct team *team,
                                const struct reduction *reduction)
{
    struct division work = {.whole = reduction_span(reduction, reduction->result)};
    if (team->crowded && team->size > 2 && reduction->reducer.op->commutative &&
        span_size(&work.whole) >= (size_t)team->size * RING_SHARE_MIN) {
        division_allreduce_by_ring(plan, team, &reduction->reducer, reduction->mine, &work);
    } else {
        division_reduce(plan, team, &reduction->reducer, reduction->mine, &work);
        division_allgather(plan, team, &work, NOT_A_MEMBER);
    }
}

static void team_allreduce(struct plan *plan, const struct team *team,
                           const struct reduction *reduction)
{
    if (suits_shares(team, reduction)) {
        allreduce_in_shares(plan, team, reduction);
    } else {
        allreduce_by_doubling(plan, team, reduction);
    }
}

/* The hosts, if each one's data may be reduced first without changing the result. On a single host
 * that pays only for small data: the leader would do much of the work while the others took turns
 * at waiting for it. */
static const struct hosts *hosts_for(const struct plan *plan, const struct reduction *reduction)
{
    const struct hosts *hosts = plan->teams->hosts;
    if (likely(!hosts) || (hosts->leaders.size == 1 && suits_shares(&hosts->here, reduction)))
        return NULL;
    return hosts->in_rank_order || reduction->reducer.op->commutative ? hosts : NULL;
}

static void reduce_segment(struct plan *plan, const struct reduction *reduction, int root)
{
    const struct hosts *hosts = hosts_for(plan, reduction);
    if (!hosts) {
        team_reduce(plan, &plan->teams->all, reduction, root);
        return;
    }
    struct rooted_teams teams = rooted_teams_of(plan, root);
    bool leads = teams.leaders.rank != NOT_A_MEMBER;
    struct reduction phase = *reduction;
    if (leads && plan->teams->all.rank != root) {
        struct span mine = reduction_span(reduction, reduction->mine);
        phase.result = plan_like(plan, &mine).base;
    }
    team_reduce(plan, &hosts->here, &phase, teams.root_here);
    phase.mine = phase.result;
    if (leads)
        team_reduce(plan, &teams.leaders, &phase, teams.leaders_root);
}

static void allreduce_segment(struct plan *plan, const struct reduction *reduction)
{
    const struct hosts *hosts = hosts_for(plan, reduction);
    if (likely(!hosts)) {
        team_allreduce(plan, &plan->teams->all, reduction);
        return;
    }
    team_reduce(plan, &hosts->here, reduction, 0);
    struct reduction between = *reduction;
    between.mine = reduction->result;
    if (hosts->leaders.rank != NOT_A_MEMBER && hosts->leaders.size > 1)
        team_allreduce(plan, &hosts->leaders, &between);
    struct span result = reduction_span(reduction, reduction->result);
    team_bcast(plan, &hosts->here, &result, 0);
}

/* The root is NOT_A_MEMBER if everyone gets the result. */
static void reduce_in_segments(struct plan *plan, const struct reduction *reduction, int root)
{
    const struct team *team = &plan->teams->all;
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
        struct scratch_mark mark = plan->scratch;
        if (root == NOT_A_MEMBER)
            allreduce_segment(plan, &segment);
        else
            reduce_segment(plan, &segment, root);
        plan->scratch = mark;
    }
}

static bool is_one_segment(const struct reduction *reduction)
{
    return reduction->count * reduction->reducer.type->layout.size <= SEGMENT_SIZE;
}

static void local_reduce(struct plan *plan, const struct reduction *reduction, int root)
{
    if (is_one_segment(reduction))
        reduce_segment(plan, reduction, root);
    else
        reduce_in_segments(plan, reduction, root);
}

/* Reduces the local group's data into scratch memory at its rank 0. Elsewhere the span is empty. */
static struct span reduce_to_scratch(struct plan *plan, const struct reduction *reduction)
{
    struct span sum = reduction_span(reduction, NULL);
    if (plan->teams->all.rank == 0)
        sum = plan_like(plan, &sum);
    else
        sum.count = 0;
    struct reduction to_first = *reduction;
    to_first.result = sum.base;
    local_reduce(plan, &to_first, 0);
    return sum;
}

void plan_reduce(struct plan *plan, const struct reduction *reduction, int root)
{
    if (!plan->across) {
        local_reduce(plan, reduction, root);
    } else if (root == MPI_ROOT) {
        struct span result = reduction_span(reduction, reduction->result);
        plan_await(plan, plan->across, 0, &result);
    } else if (root != MPI_PROC_NULL) {
        struct span sum = reduce_to_scratch(plan, reduction);
        plan_send(plan, plan->across, root, &sum);
        plan_wait(plan);
    }
}

/* Sends the local group's result to the remote rank 0, and receives theirs at ours. */
static void swap_results(struct plan *plan, const struct span *ours, const struct span *theirs)
{
    if (plan->teams->all.rank == 0) {
        plan_send(plan, plan->across, 0, ours);
        plan_await(plan, plan->across, 0, theirs);
    }
}

static OUT_OF_LINE void allreduce_across(struct plan *plan, const struct reduction *reduction)
{
    struct span sum = reduce_to_scratch(plan, reduction);
    struct span result = reduction_span(reduction, reduction->result);
    swap_results(plan, &sum, &result);
    local_bcast(plan, &result, 0);
}

void plan_allreduce(struct plan *plan, const struct reduction *reduction)
{
    if (unlikely(plan->across))
        allreduce_across(plan, reduction);
    else if (likely(is_one_segment(reduction)))
        allreduce_segment(plan, reduction);
    else
        reduce_in_segments(plan, reduction, NOT_A_MEMBER);
}

/* The shares are in rank order, and those of one host cross the network together if they can. */
static void scatter_from_first(struct plan *plan, const struct division *division)
{
    const struct hosts *hosts = plan->teams->hosts;
    if (!hosts || !hosts->in_rank_order) {
        division_scatter(plan, &plan->teams->all, division, 0);
        return;
    }
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(plan, division);
        division_scatter(plan, &hosts->leaders, &by_host, 0);
    }
    struct division here = division_here(plan, division);
    division_scatter(plan, &hosts->here, &here, 0);
}

/* Reduces all of the data at rank 0, and scatters the result from there. */
static void reduce_then_scatter(struct plan *plan, const struct reduction *reduction,
                                struct division *work)
{
    const struct team *team = &plan->teams->all;
    struct span sum = reduce_to_scratch(plan, reduction);
    work->whole = team->rank == 0 && !plan->across ? sum : plan_like(plan, &work->whole);
    if (plan->across)
        swap_results(plan, &sum, &work->whole);
    scatter_from_first(plan, work);
}

/* Each host sends the others one partial result, not one for each of its ranks. */
static void reduce_scatter_by_hosts(struct plan *plan, const struct reduction *reduction,
                                    const struct division *work)
{
    const struct hosts *hosts = plan->teams->hosts;
    struct reduction here = *reduction;
    here.result = work->whole.base;
    team_reduce(plan, &hosts->here, &here, 0);
    if (hosts->leaders.rank != NOT_A_MEMBER) {
        struct division by_host = division_by_host(plan, work);
        division_reduce(plan, &hosts->leaders, &reduction->reducer, here.result, &by_host);
    }
    struct division shares_here = division_here(plan, work);
    division_scatter(plan, &hosts->here, &shares_here, 0);
}

void plan_reduce_scatter(struct plan *plan, const struct reduction *reduction,
                         const int64_t *starts)
{
    const struct team *team = &plan->teams->all;
    struct division work = {reduction_span(reduction, reduction->mine), starts};
    const struct hosts *hosts = plan->teams->hosts;
    bool small = span_size(&work.whole) < LARGE_DATA;
    if (plan->across || (small && (hosts || !reduction->reducer.op->commutative))) {
        reduce_then_scatter(plan, reduction, &work);
    } else {
        work.whole = plan_like(plan, &work.whole);
        if (hosts && hosts->in_rank_order && !team->one_host)
            reduce_scatter_by_hosts(plan, reduction, &work);
        else
            division_reduce(plan, team, &reduction->reducer, reduction->mine, &work);
    }
    struct span share = division_share(&work, team, team->rank);
    struct span result = {reduction->result, share.count, share.layout};
    plan_copy(plan, &share, &result);
}
