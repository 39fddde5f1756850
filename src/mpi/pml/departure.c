/* What becomes of a receive when those who could match it have gone.
 *
 * If one of them died, it fails. If they left in good order, the program may still be right: it
 * can cancel the receive, or be waiting for any of several. So it fails only once something blocks
 * on it alone, or at once if it is part of a collective. */
#include "mpi/pml/departure.h"

#include "mpi/link/connect.h"
#include "mpi/progress/lock.h"

static bool is_collective(const struct context *context)
{
    return context->id % CONTEXT_ID_STEP != 0;
}

static void survey(struct context *context)
{
    const struct roster *roster = context->roster;
    int others = roster->size - (roster->rank != MPI_UNDEFINED);
    int gone = 0;
    context->departures_seen = peer_departures;
    context->dead = NULL;
    for (int rank = 0; rank < roster->size; rank++) {
        struct peer *peer = roster_known_peer(roster, rank);
        gone += peer && peer->state == PEER_GONE;
        if (peer && peer->state == PEER_GONE && peer->died)
            context->dead = peer;
    }
    /* Another thread of this process could still send. */
    context->all_left = gone > 0 && gone == others && (others == roster->size || !lock_multiple);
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
        return flow->peer->state == PEER_GONE && fails ? flow_failure(flow) : MPI_SUCCESS;
    }
    if (context->departures_seen != peer_departures)
        survey(context);
    if (context->dead)
        return flow_failure(flow_of(context->dead));
    if (context->all_left && blocked && !has_message_from_self(context))
        return failure(MPI_ERR_PROC_ABORTED, "every process that could send has left");
    return MPI_SUCCESS;
}

int departure_expect(struct context *context, int source)
{
    struct roster *roster = context->roster;
    if (source != MPI_ANY_SOURCE) {
        peer_watch(roster_peer(roster, source));
    } else if (!context->watched) {
        /* The launcher watches this job's ranks, which spares a link to each of them. */
        context->watched = true;
        for (int rank = 0; rank < roster->size; rank++) {
            struct peer *peer = roster_known_peer(roster, rank);
            if (peer && peer_is_foreign(peer))
                peer_watch(peer);
        }
    }
    return departure_check(context, source, false);
}

/* Finishing a receive may free its context, so they are all gathered first. */
static struct list failing = LIST_INIT(failing);

static void gather(struct list *receives)
{
    for (struct list *link; (link = list_shift(receives));)
        list_append(&failing, link);
}

static void fail_gathered(void)
{
    for (struct list *link; (link = list_shift(&failing));) {
        struct request *request = container_of(link, struct request, link);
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

static void gather_wildcards(struct context *context)
{
    if (!list_empty(&context->wildcards) && departure_check(context, MPI_ANY_SOURCE, false))
        gather(&context->wildcards);
}

void departure_fail_wildcards(void)
{
    context_for_each(gather_wildcards);
    fail_gathered();
}

bool request_is_unmatchable(const struct request *request)
{
    return !request->done && unlikely(peer_departures) && request->stage == STAGE_POSTED &&
           departure_check(request->context, request->rank, true);
}
