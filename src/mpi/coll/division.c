/* Moving and reducing the shares of an array.
 *
 * Allgather and reduce use a circulant graph, as described by Traff in "Optimal, non-pipelined
 * reduce-scatter and allreduce algorithms" (2024). Its distances are the team's size, halved and
 * rounded up until it is 1. At any size, a member sends and receives each other share just once,
 * in the least number of rounds. */
#include "mpi/coll/algorithms.h"

/* The shares of several members in a row. If the row goes round, they are in two spans. */
struct shares {
    struct span spans[2];
};

static int64_t division_start(const struct division *division, const struct team *team, int member)
{
    if (division->starts)
        return division->starts[member];
    int64_t spare = division->whole.count % team->size;
    return division->whole.count / team->size * member + (member < spare ? member : spare);
}

struct division division_here(struct plan *plan, const struct division *division)
{
    const struct hosts *hosts = plan->teams->hosts;
    int first = hosts->sorted.rank - hosts->here.rank;
    int64_t *starts = plan_starts(plan, hosts->here.size);
    for (int member = 0; member <= hosts->here.size; member++)
        starts[member] = division_start(division, &hosts->sorted, first + member);
    return (struct division){division->whole, starts};
}

struct division division_by_host(struct plan *plan, const struct division *division)
{
    const struct hosts *hosts = plan->teams->hosts;
    int64_t *starts = plan_starts(plan, hosts->leaders.size);
    for (int host = 0; host <= hosts->leaders.size; host++)
        starts[host] = division_start(division, &hosts->sorted, hosts->first[host]);
    return (struct division){division->whole, starts};
}

struct span division_share(const struct division *division, const struct team *team, int member)
{
    int64_t start = division_start(division, team, member);
    return span_part(&division->whole, start, division_start(division, team, member + 1) - start);
}

static struct shares shares_of(const struct division *division, const struct team *team, int first,
                               int count)
{
    int beyond = count > team->size - first ? count - (team->size - first) : 0;
    int64_t start = division_start(division, team, first);
    int64_t end = division_start(division, team, first + (count - beyond));
    int64_t origin = division_start(division, team, 0);
    return (struct shares){{
        span_part(&division->whole, start, end - start),
        span_part(&division->whole, origin, division_start(division, team, beyond) - origin),
    }};
}

static void send_shares(struct plan *plan, const struct team *team, int member,
                        struct shares shares)
{
    plan_send(plan, team, member, &shares.spans[0]);
    plan_send(plan, team, member, &shares.spans[1]);
}

static void receive_shares(struct plan *plan, const struct team *team, int member,
                           struct shares shares)
{
    plan_receive(plan, team, member, &shares.spans[0]);
    plan_receive(plan, team, member, &shares.spans[1]);
}

void division_gather(struct plan *plan, const struct team *team, const struct division *division,
                     int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    for (int i = 0; i < tree.child_count; i++) {
        int child = tree.children[i].member;
        receive_shares(plan, team, child, shares_of(division, team, child, tree.children[i].reach));
    }
    plan_wait(plan);
    if (tree.parent != NOT_A_MEMBER) {
        send_shares(plan, team, tree.parent, shares_of(division, team, team->rank, tree.reach));
        plan_wait(plan);
    }
}

void division_scatter(struct plan *plan, const struct team *team, const struct division *division,
                      int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    if (tree.parent != NOT_A_MEMBER) {
        receive_shares(plan, team, tree.parent, shares_of(division, team, team->rank, tree.reach));
        plan_wait(plan);
    }
    for (int i = tree.child_count - 1; i >= 0; i--) {
        int child = tree.children[i].member;
        send_shares(plan, team, child, shares_of(division, team, child, tree.children[i].reach));
    }
    plan_wait(plan);
}

/* The team's size, halved and rounded up so many times. */
static int distance_after(const struct team *team, int halvings)
{
    return ((team->size - 1) >> halvings) + 1;
}

void division_allgather(struct plan *plan, const struct team *team, const struct division *division,
                        int owner)
{
    int rounds = 0;
    while (distance_after(team, rounds) > 1)
        rounds++;
    for (; rounds > 0; rounds--) {
        int held = distance_after(team, rounds);
        int added = distance_after(team, rounds - 1) - held;
        int source = team_step(team, team->rank, held);
        int destination = team_step(team, team->rank, -held);
        if (destination != owner)
            send_shares(plan, team, destination, shares_of(division, team, team->rank, added));
        if (team->rank != owner)
            receive_shares(plan, team, source, shares_of(division, team, source, added));
        plan_wait(plan);
    }
}

static struct division division_at(const struct division *model, const void *base)
{
    struct division division = *model;
    division.whole.base = (void *)base;
    return division;
}

/* One round: passes on the farther half of the shares held, and takes in others' for the nearer.
 * The shares held are in source, and end up in work. */
static void halve(struct plan *plan, const struct team *team, const struct reducer *reducer,
                  const struct division *source, const struct division *work, int held)
{
    int kept = (held + 1) / 2;
    int passed = held - kept;
    int destination = team_step(team, team->rank, kept);
    bool in_place = source->whole.base == work->whole.base;
    struct scratch_mark mark = plan->scratch;
    struct shares own = shares_of(source, team, team->rank, passed);
    struct shares out = shares_of(work, team, team->rank, passed);
    struct shares incoming = out;
    for (int i = 0; i < 2 && in_place; i++)
        incoming.spans[i] = plan_like(plan, &out.spans[i]);

    send_shares(plan, team, destination, shares_of(source, team, destination, passed));
    receive_shares(plan, team, team_step(team, team->rank, -kept), incoming);
    if (kept > passed) {
        int middle = team_step(team, team->rank, passed);
        struct span from = division_share(source, team, middle);
        struct span to = division_share(work, team, middle);
        plan_copy(plan, &from, &to);
    }
    plan_wait(plan);
    for (int i = 0; i < 2; i++) {
        const struct span *other = in_place ? &incoming.spans[i] : &own.spans[i];
        plan_reduce_locally(plan, reducer, other->base, out.spans[i].base, &out.spans[i]);
    }
    plan->scratch = mark;
}

/* For operators that do not commute: each member hears directly from all, in falling order. Going
 * round, it meets the lower ranks and then the higher, and so keeps the two apart until the end. */
static void reduce_in_order(struct plan *plan, const struct team *team,
                            const struct reducer *reducer, const struct division *source,
                            const struct division *work)
{
    struct span own = division_share(source, team, team->rank);
    struct span lower = division_share(work, team, team->rank);
    struct span higher = plan_like(plan, &own);
    struct span incoming = plan_like(plan, &own);
    plan_copy(plan, &own, &lower);
    for (int distance = 1; distance < team->size; distance++) {
        int destination = team_step(team, team->rank, distance);
        int sender = team_step(team, team->rank, -distance);
        bool is_last = sender == team->size - 1;
        struct span out = division_share(source, team, destination);
        plan_send(plan, team, destination, &out);
        plan_await(plan, team, sender, is_last ? &higher : &incoming);
        const struct span *sum = sender < team->rank ? &lower : &higher;
        if (!is_last)
            plan_reduce_locally(plan, reducer, incoming.base, sum->base, sum);
    }
    if (team->rank < team->size - 1)
        plan_reduce_locally(plan, reducer, lower.base, higher.base, &lower);
}

void division_reduce(struct plan *plan, const struct team *team, const struct reducer *reducer,
                     const void *mine, const struct division *work)
{
    struct division source = division_at(work, mine);
    if (!reducer->op->commutative || team->size == 1) {
        reduce_in_order(plan, team, reducer, &source, work);
        return;
    }
    for (int held = team->size; held > 1; held = (held + 1) / 2)
        halve(plan, team, reducer, held == team->size ? &source : work, work, held);
}

/* Each share goes once round the ring to be reduced, and once more to be handed out. Partial
 * results stay in two buffers, which stay in the cache. */
void division_allreduce_by_ring(struct plan *plan, const struct team *team,
                                const struct reducer *reducer, const void *mine,
                                const struct division *work)
{
    struct division source = division_at(work, mine);
    int next = team_step(team, team->rank, 1);
    int previous = team_step(team, team->rank, -1);
    struct span largest = division_share(work, team, 0);
    struct span buffers[] = {plan_like(plan, &largest), plan_like(plan, &largest)};
    struct span partial = division_share(&source, team, previous);
    for (int step = 2; step <= team->size; step++) {
        int member = team_step(team, team->rank, -step);
        struct span own = division_share(&source, team, member);
        struct span incoming = span_part(&buffers[step % 2], 0, own.count);
        plan_receive(plan, team, previous, &incoming);
        plan_send(plan, team, next, &partial);
        plan_wait(plan);
        partial = member == team->rank ? division_share(work, team, member) : incoming;
        plan_reduce_locally(plan, reducer, own.base, incoming.base, &partial);
    }
    for (int step = 1; step < team->size; step++) {
        struct span incoming = division_share(work, team, team_step(team, team->rank, -step));
        plan_receive(plan, team, previous, &incoming);
        plan_send(plan, team, next, &partial);
        plan_wait(plan);
        partial = incoming;
    }
}
