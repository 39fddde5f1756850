/* All-to-all, and the neighbourhood collectives. */
#include "mpi/coll/algorithms.h"

/* Relaying sends each piece several times in order to send fewer messages. Within a host, messages
 * are so cheap that this pays only in a large team. */
enum {
    RELAYED_PIECE_MAX = 512,
    RELAYED_TEAM_MIN = 8,
    RELAYED_TEAM_MIN_ON_ONE_HOST = 33,
};

static bool suits_relay(const struct team *team, const struct pieces *in)
{
    int least = team->one_host ? RELAYED_TEAM_MIN_ON_ONE_HOST : RELAYED_TEAM_MIN;
    return team->size >= least && !in->listed && span_size(&in->first) <= RELAYED_PIECE_MAX;
}

/* Copies between the slots whose numbers have the given bit, which come in runs, and a bundle.
 * Returns how many bytes that is. */
static size_t bundle_slots(struct plan *plan, const struct pieces *slots, int slot_count, int bit,
                           char *bundle, bool unpacking)
{
    size_t size = 0;
    for (int64_t slot = bit; slot < slot_count; slot += 2 * (int64_t)bit) {
        struct span run = piece_of(slots, (int)slot);
        run.count *= slot_count - slot < bit ? slot_count - slot : bit;
        struct span part = span_of_bytes(bundle + size, span_size(&run));
        plan_copy(plan, unpacking ? &part : &run, unpacking ? &run : &part);
        size += span_size(&run);
    }
    return size;
}

/* Bruck's algorithm: the piece in slot n must travel n places, and does so one bit of n a round. */
static void alltoall_by_relay(struct plan *plan, const struct team *team, const struct pieces *out,
                              const struct pieces *in)
{
    size_t piece_size = span_size(&in->first);
    size_t total = piece_size * (size_t)team->size;
    struct pieces slots = pieces_like(span_of_bytes(plan_allocate(plan, total), piece_size));
    struct span outgoing = plan_bytes(plan, total / 2);
    struct span incoming = plan_bytes(plan, total / 2);
    for (int slot = 0; slot < team->size; slot++) {
        struct span from = piece_of(out, team_step(team, team->rank, slot));
        struct span to = piece_of(&slots, slot);
        plan_copy(plan, &from, &to);
    }
    for (int64_t round = 1; round < team->size; round *= 2) {
        int bit = (int)round;
        outgoing.count = (int64_t)bundle_slots(plan, &slots, team->size, bit, outgoing.base, false);
        incoming.count = outgoing.count;
        plan_send(plan, team, team_step(team, team->rank, bit), &outgoing);
        plan_await(plan, team, team_step(team, team->rank, -bit), &incoming);
        bundle_slots(plan, &slots, team->size, bit, incoming.base, true);
    }
    for (int slot = 0; slot < team->size; slot++) {
        struct span from = piece_of(&slots, slot);
        struct span to = piece_of(in, team_step(team, team->rank, -slot));
        plan_copy(plan, &from, &to);
    }
}

/* At step n each rank sends n places on and hears from n places back, so no rank is everyone's
 * target at once. Two groups of unequal size count places round the larger. */
static void exchange_directly(struct plan *plan, const struct team *team, const struct pieces *out,
                              const struct pieces *in)
{
    const struct team *local = &plan->teams->all;
    const struct team *ring = team->size > local->size ? team : local;
    for (int step = plan->across ? 0 : 1; step < ring->size; step++) {
        int destination = team_step(ring, team->rank, step);
        int source = team_step(ring, team->rank, -step);
        if (destination < team->size) {
            struct span piece = piece_of(out, destination);
            plan_send(plan, team, destination, &piece);
        }
        if (source < team->size) {
            struct span piece = piece_of(in, source);
            plan_receive(plan, team, source, &piece);
        }
        if (step % PEERS_AT_ONCE == PEERS_AT_ONCE - 1)
            plan_wait(plan);
    }
    if (!plan->across) {
        struct span from = piece_of(out, team->rank);
        struct span to = piece_of(in, team->rank);
        plan_copy(plan, &from, &to);
    }
    plan_wait(plan);
}

/* At step n the ranks whose sum is n swap their pieces, so there is room needed for just one. */
static void exchange_in_place(struct plan *plan, const struct team *team,
                              const struct pieces *pieces)
{
    size_t largest = 0;
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_of(pieces, member);
        largest = max_size(largest, span_size(&piece));
    }
    void *room = plan_allocate(plan, largest);
    for (int step = 0; step < team->size; step++) {
        int partner = team_step(team, step, -team->rank);
        if (partner == team->rank)
            continue;
        struct span piece = piece_of(pieces, partner);
        struct span saved = span_of_bytes(room, span_size(&piece));
        plan_copy(plan, &piece, &saved);
        plan_send(plan, team, partner, &saved);
        plan_await(plan, team, partner, &piece);
    }
}

void plan_alltoall(struct plan *plan, const struct pieces *out, const struct pieces *in)
{
    const struct team *team = &plan->teams->all;
    if (plan->across)
        exchange_directly(plan, plan->across, out, in);
    else if (suits_relay(team, in))
        alltoall_by_relay(plan, team, out ? out : in, in);
    else if (out)
        exchange_directly(plan, team, out, in);
    else
        exchange_in_place(plan, team, in);
}

/* Messages between two ranks match in order. In a periodic dimension of size 1 or 2 both neighbours
 * are one rank, and what is sent upwards must arrive as from below: so it is sent first. */
void plan_neighbours(struct plan *plan, const struct neighbourhood *neighbourhood,
                     const struct pieces *out, const struct pieces *in)
{
    const struct team *team = &plan->teams->all;
    for (int i = 0; i < neighbourhood->source_count; i++) {
        struct span piece = piece_of(in, i);
        if (neighbourhood->sources[i] != MPI_PROC_NULL)
            plan_receive(plan, team, neighbourhood->sources[i], &piece);
    }
    for (int i = 0; i < neighbourhood->destination_count; i++) {
        int index = neighbourhood->cartesian ? i ^ 1 : i;
        struct span piece = piece_of(out, index);
        if (neighbourhood->destinations[index] != MPI_PROC_NULL)
            plan_send(plan, team, neighbourhood->destinations[index], &piece);
    }
    plan_wait(plan);
}
