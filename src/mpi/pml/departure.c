/* What becomes of a receive when those who could match it have gone.
 *
 * If one of them died, it fails. If they left in good order, the program may still be right: it
 * can cancel the receive, or be waiting for any of several. So it fails only once something blocks
 * on it alone, or at once if it is part of a collective. */
#include "mpi/pml/departure.h"

#include "mpi/link/connect.h"
#include "mpi/pml/contexts.h"
#include "mpi/progress/lock.h"

static bool is_collective(const struct context *context)
{
    return context->id % CONTEXT_ID_STEP != 0;
}

/* Looks at the members once. Later deaths come to departure_hear_death. */
static void watch(struct context *context)
{
    context->watched = true;
    context->dead = NULL;
    roster_each_known(rank, context->roster) {
        struct peer *peer = roster_known_peer(context->roster, rank);
        if (peer->state == PEER_GONE && peer->died)
            context->dead = peer;
        /* The launcher watches this job's ranks, which spares a link to each of them. */
        if (peer_is_foreign(peer))
            peer_watch(peer);
    }
}

/* The search goes on from where it last stopped, so all departures together take one pass. */
static bool others_have_left(struct context *context)
{
    const struct roster *roster = context->roster;
    for (int seen = 0; seen < roster->size; seen++) {
        const struct peer *peer = roster_known_peer(roster, context->present);
        if (context->present != roster->rank && (!peer || peer->state != PEER_GONE))
            return false;
        context->present = (context->present + 1) % roster->size;
    }
    /* Another thread of this process could still send. */
    return roster->rank == MPI_UNDEFINED || (roster->size > 1 && !lock_multiple);
}

/* A message to this very process may be on its way. */
static bool has_message_from_self(const struct context *context)
{
    const struct roster *roster = context->roster;
    const struct peer *self =
        roster->rank == MPI_UNDEFINED ? NULL : roster_known_peer(roster, roster->rank);
    return self && self->channel && !self->channel->btl->flushed(self->channel);
}

int departure_check(struct context *context, int source, bool blocked)
{
    if (source != MPI_ANY_SOURCE) {
        const struct flow *flow = lane_of(context, source)->flow;
        bool fails = flow->peer->died || blocked || is_collective(context);
        return flow->peer->state == PEER_GONE && fails ? peer_failure(flow->peer) : MPI_SUCCESS;
    }
    if (!context->watched || (context->dead && !context->dead->died))
        watch(context);
    if (context->departures_seen != peer_departures)
        context->all_left = others_have_left(context);
    context->departures_seen = peer_departures;
    if (context->dead)
        return peer_failure(context->dead);
    if (context->all_left && blocked && !has_message_from_self(context))
        return failure(MPI_ERR_PROC_ABORTED, "every process that could send has left");
    return MPI_SUCCESS;
}

int departure_expect(struct context *context, int source)
{
    if (source != MPI_ANY_SOURCE)
        peer_watch(roster_peer(context->roster, source));
    return departure_check(context, source, false);
}

/* Finishing a receive may free its context, so they are all gathered first. */
static struct list failing = LIST_INIT(failing);

static void gather(struct list *receives)
{
    for (struct request *request; (request = request_first(receives));) {
        queue_unlink(&request->item);
        list_append(&failing, &request->item.link);
    }
}

static void fail_gathered(void)
{
    for (struct list *link; (link = list_shift(&failing));) {
        struct request *request = container_of(link, struct request, item.link);
        request_complete(request, departure_check(request->context, request->rank, true));
    }
}

void departure_fail_receives(struct flow *flow)
{
    list_each(lane, &flow->lanes, struct lane, in_flow) {
        if (flow->peer->died || is_collective(lane->context))
            gather(&lane->posted);
    }
    fail_gathered();
}

static void note_death(struct context *context, void *argument)
{
    struct peer *peer = argument;
    if (!context->watched || roster_rank_of(context->roster, peer->name) == MPI_UNDEFINED)
        return;
    context->dead = peer;
    gather(&context->wildcards);
}

void departure_hear_death(struct peer *peer)
{
    context_for_each(note_death, peer);
    fail_gathered();
}

bool request_is_unmatchable(const struct request *request)
{
    return !request->done && unlikely(peer_departures) && request->stage == STAGE_POSTED &&
           departure_check(request->context, request->rank, true);
}
