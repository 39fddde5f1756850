/* All-to-all, and the neighbourhood collectives. */
#include "mpi/coll/algorithms.h"

/* Relaying sends each piece several times in order to send fewer messages. Within a host, messages
 * are so cheap that this pays only in a large team. */
enum {
    RELAYED_PIECE_MAX = 512,
    RELAYED_TEAM_MIN = 8,
    RELAYED_TEAM_MIN_ON_ONE_HOST = 33,
};

/* An exchange in place saves the pieces that are on their way out: this much, or else just one. */
enum {
    SAVED_SIZE_MAX = 1024 * 1024
};

static bool suits_relay(const struct team *team, const struct pieces *in)
{
    int least = team->one_host ? RELAYED_TEAM_MIN_ON_ONE_HOST : RELAYED_TEAM_MIN;
    return team->size >= least && !in->listed && span_size(&in->first) <= RELAYED_PIECE_MAX;
}

/* Copies between the slots whose numbers have the given bit, which come in runs, and a bundle.
 * Returns how many bytes that is. */
static size_t bundle_slots(struct schedule *schedule, const struct pieces *slots, int slot_count,
                           int bit, char *bundle, bool unpacking)
{
    size_t size = 0;
    for (int64_t slot = bit; slot < slot_count; slot += 2 * (int64_t)bit) {
        struct span run = piece_of(slots, (int)slot);
        run.count *= slot_count - slot < bit ? slot_count - slot : bit;
        struct span part = span_of_bytes(bundle + size, span_size(&run));
        schedule_copy(schedule, unpacking ? &part : &run, unpacking ? &run : &part);
        size += span_size(&run);
    }
    return size;
}

/* Bruck's algorithm: the piece in slot n must travel n places, and does so one bit of n a round. */
static void alltoall_by_relay(struct schedule *schedule, const struct team *team,
                              const struct pieces *out, const struct pieces *in)
{
    size_t piece_size = span_size(&in->first);
    size_t total = piece_size * (size_t)team->size;
    struct pieces slots =
        pieces_like(span_of_bytes(schedule_allocate(schedule, total), piece_size));
    struct span outgoing = schedule_bytes(schedule, total / 2);
    struct span incoming = schedule_bytes(schedule, total / 2);
    for (int slot = 0; slot < team->size; slot++) {
        struct span from = piece_of(out, team_step(team, team->rank, slot));
        struct span to = piece_of(&slots, slot);
        schedule_copy(schedule, &from, &to);
    }
    for (int64_t round = 1; round < team->size; round *= 2) {
        int bit = (int)round;
        outgoing.count =
            (int64_t)bundle_slots(schedule, &slots, team->size, bit, outgoing.base, false);
        incoming.count = outgoing.count;
        schedule_send(schedule, team, team_step(team, team->rank, bit), &outgoing);
        schedule_await(schedule, team, team_step(team, team->rank, -bit), &incoming);
        bundle_slots(schedule, &slots, team->size, bit, incoming.base, true);
    }
    for (int slot = 0; slot < team->size; slot++) {
        struct span from = piece_of(&slots, slot);
        struct span to = piece_of(in, team_step(team, team->rank, -slot));
        schedule_copy(schedule, &from, &to);
    }
}

/* At step n each rank sends n places on and hears from n places back, so no rank is everyone's
 * target at once. Two groups of unequal size count places round the larger. */
static void exchange_directly(struct schedule *schedule, const struct team *team,
                              const struct pieces *out, const struct pieces *in)
{
    const struct team *local = &schedule->teams->all;
    const struct team *ring = team->size > local->size ? team : local;
    for (int step = schedule->across ? 0 : 1; step < ring->size; step++) {
        int destination = team_step(ring, team->rank, step);
        int source = team_step(ring, team->rank, -step);
        if (destination < team->size) {
            struct span piece = piece_of(out, destination);
            schedule_send(schedule, team, destination, &piece);
        }
        if (source < team->size) {
            struct span piece = piece_of(in, source);
            schedule_receive(schedule, team, source, &piece);
        }
        if (step % PEERS_AT_ONCE == PEERS_AT_ONCE - 1)
            schedule_wait(schedule);
    }
    if (!schedule->across) {
        struct span from = piece_of(out, team->rank);
        struct span to = piece_of(in, team->rank);
        schedule_copy(schedule, &from, &to);
    }
    schedule_wait(schedule);
}

/* At step n the ranks whose sum is n swap their pieces. Each takes as many steps at once as it has
 * room for, and they need not agree on that: the earliest step that is not done is always begun. */
static void exchange_in_place(struct schedule *schedule, const struct team *team,
                              const struct pieces *pieces)
{
    size_t largest = 0;
    for (int member = 0; member < team->size; member++) {
        struct span piece = piece_of(pieces, member);
        largest = max_size(largest, span_size(&piece));
    }
    size_t room_size = min_size(largest * PEERS_AT_ONCE, max_size(largest, SAVED_SIZE_MAX));
    char *room = schedule_allocate(schedule, room_size);
    size_t used = 0;
    for (int step = 0; step < team->size; step++) {
        int partner = team_step(team, step, -team->rank);
        if (partner == team->rank)
            continue;
        struct span piece = piece_of(pieces, partner);
        if (used + span_size(&piece) > room_size) {
            schedule_wait(schedule);
            used = 0;
        }
        struct span saved = span_of_bytes(room + used, span_size(&piece));
        used += span_size(&piece);
        schedule_copy(schedule, &piece, &saved);
        schedule_send(schedule, team, partner, &saved);
        schedule_receive(schedule, team, partner, &piece);
    }
    schedule_wait(schedule);
}

void schedule_alltoall(struct schedule *schedule, const struct pieces *out, const struct pieces *in)
{
    const struct team *team = &schedule->teams->all;
    if (schedule->across)
        exchange_directly(schedule, schedule->across, out, in);
    else if (suits_relay(team, in))
        alltoall_by_relay(schedule, team, out ? out : in, in);
    else if (out)
        exchange_directly(schedule, team, out, in);
    else
        exchange_in_place(schedule, team, in);
}

/* Messages between two ranks match in order. In a periodic dimension of size 1 or 2 both neighbours
 * are one rank, and what is sent upwards must arrive as from below: so it is sent first. */
void schedule_neighbours(struct schedule *schedule, const struct neighbourhood *neighbourhood,
                         const struct pieces *out, const struct pieces *in)
{
    const struct team *team = &schedule->teams->all;
    for (int i = 0; i < neighbourhood->source_count; i++) {
        struct span piece = piece_of(in, i);
        if (neighbourhood->sources[i] != MPI_PROC_NULL)
            schedule_receive(schedule, team, neighbourhood->sources[i], &piece);
    }
    for (int i = 0; i < neighbourhood->destination_count; i++) {
        int index = neighbourhood->cartesian ? i ^ 1 : i;
        struct span piece = piece_of(out, index);
        if (neighbourhood->destinations[index] != MPI_PROC_NULL)
            schedule_send(schedule, team, neighbourhood->destinations[index], &piece);
    }
    schedule_wait(schedule);
}
