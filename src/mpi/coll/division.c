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

struct division division_here(struct schedule *schedule, const struct division *division)
{
    const struct hosts *hosts = schedule->teams->hosts;
    int first = hosts->sorted.rank - hosts->here.rank;
    int64_t *starts = schedule_starts(schedule, hosts->here.size);
    for (int member = 0; member <= hosts->here.size; member++)
        starts[member] = division_start(division, &hosts->sorted, first + member);
    return (struct division){division->whole, starts};
}

struct division division_by_host(struct schedule *schedule, const struct division *division)
{
    const struct hosts *hosts = schedule->teams->hosts;
    int64_t *starts = schedule_starts(schedule, hosts->leaders.size);
    for (int host = 0; host <= hosts->leaders.size; host++)
        starts[host] = division_start(division, &hosts->sorted, ranges_at(&hosts->starts, host));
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

static void send_shares(struct schedule *schedule, const struct team *team, int member,
                        struct shares shares)
{
    schedule_send(schedule, team, member, &shares.spans[0]);
    schedule_send(schedule, team, member, &shares.spans[1]);
}

static void receive_shares(struct schedule *schedule, const struct team *team, int member,
                           struct shares shares)
{
    schedule_receive(schedule, team, member, &shares.spans[0]);
    schedule_receive(schedule, team, member, &shares.spans[1]);
}

void division_gather(struct schedule *schedule, const struct team *team,
                     const struct division *division, int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    for (int i = 0; i < tree.child_count; i++) {
        int child = tree.children[i].member;
        receive_shares(schedule, team, child,
                       shares_of(division, team, child, tree.children[i].reach));
    }
    schedule_wait(schedule);
    if (tree.parent != NOT_A_MEMBER) {
        send_shares(schedule, team, tree.parent, shares_of(division, team, team->rank, tree.reach));
        schedule_wait(schedule);
    }
}

void division_scatter(struct schedule *schedule, const struct team *team,
                      const struct division *division, int root)
{
    struct tree tree;
    tree_init(&tree, team, root);
    if (tree.parent != NOT_A_MEMBER) {
        receive_shares(schedule, team, tree.parent,
                       shares_of(division, team, team->rank, tree.reach));
        schedule_wait(schedule);
    }
    for (int i = tree.child_count - 1; i >= 0; i--) {
        int child = tree.children[i].member;
        send_shares(schedule, team, child,
                    shares_of(division, team, child, tree.children[i].reach));
    }
    schedule_wait(schedule);
}

/* The team's size, halved and rounded up so many times. */
static int distance_after(const struct team *team, int halvings)
{
    return ((team->size - 1) >> halvings) + 1;
}

void division_allgather(struct schedule *schedule, const struct team *team,
                        const struct division *division, int owner)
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
            send_shares(schedule, team, destination, shares_of(division, team, team->rank, added));
        if (team->rank != owner)
            receive_shares(schedule, team, source, shares_of(division, team, source, added));
        schedule_wait(schedule);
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
static void halve(struct schedule *schedule, const struct team *team, const struct reducer *reducer,
                  const struct division *source, const struct division *work, int held)
{
    int kept = (held + 1) / 2;
    int passed = held - kept;
    int destination = team_step(team, team->rank, kept);
    bool in_place = source->whole.base == work->whole.base;
    struct scratch_mark mark = schedule->scratch;
    struct shares own = shares_of(source, team, team->rank, passed);
    struct shares out = shares_of(work, team, team->rank, passed);
    struct shares incoming = out;
    for (int i = 0; i < 2 && in_place; i++)
        incoming.spans[i] = schedule_like(schedule, &out.spans[i]);

    send_shares(schedule, team, destination, shares_of(source, team, destination, passed));
    receive_shares(schedule, team, team_step(team, team->rank, -kept), incoming);
    if (kept > passed) {
        int middle = team_step(team, team->rank, passed);
        struct span from = division_share(source, team, middle);
        struct span to = division_share(work, team, middle);
        schedule_copy(schedule, &from, &to);
    }
    schedule_wait(schedule);
    for (int i = 0; i < 2; i++) {
        const struct span *other = in_place ? &incoming.spans[i] : &own.spans[i];
        schedule_reduce_locally(schedule, reducer, other->base, out.spans[i].base, &out.spans[i]);
    }
    schedule->scratch = mark;
}

/* For operators that do not commute: each member hears directly from all, in falling order. Going
 * round, it meets the lower ranks and then the higher, and so keeps the two apart until the end. */
static void reduce_in_order(struct schedule *schedule, const struct team *team,
                            const struct reducer *reducer, const struct division *source,
                            const struct division *work)
{
    struct span own = division_share(source, team, team->rank);
    struct span lower = division_share(work, team, team->rank);
    struct span higher = schedule_like(schedule, &own);
    struct span incoming = schedule_like(schedule, &own);
    schedule_copy(schedule, &own, &lower);
    for (int distance = 1; distance < team->size; distance++) {
        int destination = team_step(team, team->rank, distance);
        int sender = team_step(team, team->rank, -distance);
        bool is_last = sender == team->size - 1;
        struct span out = division_share(source, team, destination);
        schedule_send(schedule, team, destination, &out);
        schedule_await(schedule, team, sender, is_last ? &higher : &incoming);
        const struct span *sum = sender < team->rank ? &lower : &higher;
        if (!is_last)
            schedule_reduce_locally(schedule, reducer, incoming.base, sum->base, sum);
    }
    if (team->rank < team->size - 1)
        schedule_reduce_locally(schedule, reducer, lower.base, higher.base, &lower);
}

void division_reduce(struct schedule *schedule, const struct team *team,
                     const struct reducer *reducer, const void *mine, const struct division *work)
{
    struct division source = division_at(work, mine);
    if (!reducer->op->commutative || team->size == 1) {
        reduce_in_order(schedule, team, reducer, &source, work);
        return;
    }
    for (int held = team->size; held > 1; held = (held + 1) / 2)
        halve(schedule, team, reducer, held == team->size ? &source : work, work, held);
}

/* Each share goes once round the ring to be reduced, and once more to be handed out. Partial
 * results stay in two buffers, which stay in the cache. */
void division_allreduce_by_ring(struct schedule *schedule, const struct team *team,
                                const struct reducer *reducer, const void *mine,
                                const struct division *work)
{
    struct division source = division_at(work, mine);
    int next = team_step(team, team->rank, 1);
    int previous = team_step(team, team->rank, -1);
    struct span largest = division_share(work, team, 0);
    struct span buffers[] = {schedule_like(schedule, &largest), schedule_like(schedule, &largest)};
    struct span partial = division_share(&source, team, previous);
    for (int step = 2; step <= team->size; step++) {
        int member = team_step(team, team->rank, -step);
        struct span own = division_share(&source, team, member);
        struct span incoming = span_part(&buffers[step % 2], 0, own.count);
        schedule_receive(schedule, team, previous, &incoming);
        schedule_send(schedule, team, next, &partial);
        schedule_wait(schedule);
        partial = member == team->rank ? division_share(work, team, member) : incoming;
        schedule_reduce_locally(schedule, reducer, own.base, incoming.base, &partial);
    }
    for (int step = 1; step < team->size; step++) {
        struct span incoming = division_share(work, team, team_step(team, team->rank, -step));
        schedule_receive(schedule, team, previous, &incoming);
        schedule_send(schedule, team, next, &partial);
        schedule_wait(schedule);
        partial = incoming;
    }
}
