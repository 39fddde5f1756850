#include "base/alloc.h"
#include "base/host.h"
#include "base/map.h"
#include "mpi/pml/match.h"
#include "mpi/rte/rte.h"

struct context *context_cache[CONTEXT_CACHE_SIZE];

bool contexts_closing;

static struct map contexts;

uint64_t context_draw_id(void)
{
    uint64_t id;
    host_random(&id, sizeof id);
    return id - id % CONTEXT_ID_STEP;
}

struct context *context_look_up(uint64_t id)
{
    struct context *context = map_get(&contexts, &id, sizeof id);
    if (!context) {
        context = xcalloc(1, sizeof *context);
        context->id = id;
        list_init(&context->wildcards);
        list_init(&context->arrivals);
        map_put(&contexts, &id, sizeof id, context);
    }
    context_cache[id % CONTEXT_CACHE_SIZE] = context;
    return context;
}

void context_for_each(void (*visit)(struct context *context))
{
    map_each(entry, &contexts)
        visit(entry->value);
}

struct lane *lane_create(struct context *context, int rank)
{
    struct lane *lane = xmalloc(sizeof *lane);
    lane->flow = flow_of(roster_peer(context->roster, rank));
    lane->context = context;
    list_init(&lane->posted);
    list_init(&lane->arrivals);
    list_append(&lane->flow->lanes, &lane->in_flow);
    context->lanes[rank] = lane;
    return lane;
}

static void join_lane(struct context *context, struct arrival *arrival)
{
    if ((unsigned)arrival->source < context->lane_count)
        list_append(&lane_of(context, arrival->source)->arrivals, &arrival->in_lane);
}

struct context *context_create(uint64_t id, struct roster *roster, int rank)
{
    struct context *context = context_look_up(id);
    if (context->roster)
        rte_abort(EXIT_FAILURE, "two communicators of this process have the same id (is it in both "
                                "groups of an intercommunicator?)");
    context->roster = roster_hold(roster);
    context->rank = rank;
    context->references = 1;
    context->lane_count = (unsigned)roster->size;
    context->lanes = xcalloc(context->lane_count, sizeof(struct lane *));
    list_each(arrival, &context->arrivals, struct arrival, in_context)
        join_lane(context, arrival);
    return context;
}

struct context *context_obtain(uint64_t id, struct roster *roster, int rank)
{
    struct context *context = context_look_up(id);
    return context->roster ? context_hold(context) : context_create(id, roster, rank);
}

/* Messages that remain are kept, as early ones: the id may be used again. */
void context_destroy(struct context *context)
{
    list_each(arrival, &context->arrivals, struct arrival, in_context)
        list_remove(&arrival->in_lane);
    for (unsigned rank = 0; rank < context->lane_count; rank++) {
        if (context->lanes[rank])
            list_remove(&context->lanes[rank]->in_flow);
        free(context->lanes[rank]);
    }
    free(context->lanes);
    roster_release(context->roster);
    *context = (struct context){
        .id = context->id, .wildcards = context->wildcards, .arrivals = context->arrivals};
    if (!list_empty(&context->arrivals))
        return;

    context_cache[context->id % CONTEXT_CACHE_SIZE] = NULL;
    map_remove(&contexts, &context->id, sizeof context->id);
    free(context);
}

struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t room)
{
    struct arrival *arrival = xmalloc(sizeof *arrival + room);
    *arrival = (struct arrival){.flow = flow, .source = frame->source, .tag = frame->tag};
    peer_hold(flow->peer);
    list_init(&arrival->in_lane);
    list_append(&context->arrivals, &arrival->in_context);
    join_lane(context, arrival);
    progress_announce();
    return arrival;
}

void arrival_free(struct arrival *arrival)
{
    list_remove(&arrival->in_context);
    list_remove(&arrival->in_lane);
    if (arrival->flow->filling == arrival)
        arrival->flow->filling = NULL;
    peer_release(arrival->flow->peer);
    free(arrival);
}

/* While closing, an unknown context of this job may belong to a session yet to come. */
bool context_refuses(const struct context *context, const struct flow *flow)
{
    return context->closed ||
           (contexts_closing && (context->roster || peer_is_foreign(flow->peer) ||
                                 context->id < CONTEXT_ID_SELF + CONTEXT_ID_STEP));
}

static void discard(struct arrival *arrival)
{
    if (arrival->is_rts)
        flow_send_terms(arrival->flow, FRAME_REFUSE,
                        (struct terms){.ticket = arrival->terms.ticket});
    else
        flow_repay(arrival->flow, arrival->terms.length);
    arrival_free(arrival);
}

void context_refuse_rendezvous(struct context *context)
{
    list_each_safe(arrival, &context->arrivals, struct arrival, in_context) {
        if (arrival->is_rts && context_refuses(context, arrival->flow))
            discard(arrival);
    }
}

void context_close(struct context *context)
{
    context->closed = true;
    for (struct list *link; (link = list_shift(&context->arrivals));)
        discard(container_of(link, struct arrival, in_context));
}
