#include "base/alloc.h"
#include "base/host.h"
#include "base/map.h"
#include "mpi/pml/match.h"
#include "mpi/rte/rte.h"

enum {
    /* A context of up to so many ranks has a slot for each. A larger one grows its table by need.
     */
    LANE_SLOTS_AT_FIRST = 256
};

struct context *context_cache[CONTEXT_CACHE_SIZE];

bool contexts_closing;

static struct map contexts;
static struct lane *no_lanes[1]; /* the table of a context that has no roster */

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
        context->lanes = no_lanes;
        list_init(&context->wildcards);
        list_init(&context->arrivals);
        map_put(&contexts, &id, sizeof id, context);
    }
    context_cache[id % CONTEXT_CACHE_SIZE] = context;
    return context;
}

void context_for_each(void (*visit)(struct context *context, void *argument), void *argument)
{
    map_each(entry, &contexts)
        visit(entry->value, argument);
}

struct lane *lane_next(const struct context *context, const struct lane *lane)
{
    if (lane && lane->next)
        return lane->next;
    unsigned slot = lane ? ((unsigned)lane->rank & context->lane_mask) + 1 : 0;
    while (slot <= context->lane_mask && !context->lanes[slot])
        slot++;
    return slot <= context->lane_mask ? context->lanes[slot] : NULL;
}

static void place_lane(struct context *context, struct lane *lane)
{
    struct lane **slot = &context->lanes[(unsigned)lane->rank & context->lane_mask];
    lane->next = *slot;
    *slot = lane;
}

static void make_slots(struct context *context, unsigned count)
{
    const struct context old = *context;
    context->lanes = xcalloc(count, sizeof(struct lane *));
    context->lane_mask = count - 1;
    for (struct lane *lane = lane_next(&old, NULL), *next; lane; lane = next) {
        next = lane_next(&old, lane);
        place_lane(context, lane);
    }
    if (old.lanes != no_lanes)
        free(old.lanes);
}

struct lane *lane_create(struct context *context, int rank)
{
    struct lane *lane = xmalloc(sizeof *lane);
    lane->flow = flow_of(roster_peer(context->roster, rank));
    lane->rank = rank;
    lane->context = context;
    list_init(&lane->posted);
    list_init(&lane->arrivals);
    list_append(&lane->flow->lanes, &lane->in_flow);
    if (context->lane_count++ > context->lane_mask)
        make_slots(context, 2 * (context->lane_mask + 1));
    place_lane(context, lane);
    return lane;
}

static void join_lane(struct context *context, struct arrival *arrival)
{
    if (context->roster && (unsigned)arrival->source < (unsigned)context->roster->size)
        queue_append(&lane_of(context, arrival->source)->arrivals, &arrival->in_lane, arrival->tag);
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
    unsigned slots = 1;
    while (slots < (unsigned)roster->size && slots < LANE_SLOTS_AT_FIRST)
        slots *= 2;
    make_slots(context, slots);
    list_each(arrival, &context->arrivals, struct arrival, in_context.link)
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
    list_each(arrival, &context->arrivals, struct arrival, in_context.link)
        queue_remove(&arrival->in_lane);
    for (struct lane *lane = lane_next(context, NULL), *next; lane; lane = next) {
        next = lane_next(context, lane);
        list_remove(&lane->in_flow);
        free(lane);
    }
    free(context->lanes);
    roster_release(context->roster);
    *context = (struct context){.id = context->id,
                                .lanes = no_lanes,
                                .wildcards = context->wildcards,
                                .arrivals = context->arrivals};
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
    queue_item_init(&arrival->in_lane);
    queue_append(&context->arrivals, &arrival->in_context, frame->tag);
    join_lane(context, arrival);
    progress_announce();
    return arrival;
}

void arrival_free(struct arrival *arrival)
{
    queue_remove(&arrival->in_context);
    queue_remove(&arrival->in_lane);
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

static void refuse_rendezvous(struct context *context, void *unused)
{
    (void)unused;
    list_each_safe(arrival, &context->arrivals, struct arrival, in_context.link) {
        if (arrival->is_rts && context_refuses(context, arrival->flow))
            discard(arrival);
    }
}

void contexts_begin_closing(void)
{
    contexts_closing = true;
    context_for_each(refuse_rendezvous, NULL);
}

void context_close(struct context *context)
{
    context->closed = true;
    list_each_safe(arrival, &context->arrivals, struct arrival, in_context.link)
        discard(arrival);
}
