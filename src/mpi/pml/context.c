#include "base/alloc.h"
#include "base/host.h"
#include "base/map.h"
#include "mpi/pml/arrival.h"
#include "mpi/pml/contexts.h"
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

struct context *context_create(uint64_t id, struct roster *roster, int rank)
{
    struct context *context = context_look_up(id);
    if (context->roster)
        rte_abort(EXIT_FAILURE, "two communicators of this process have the same id (is it in both "
                                "groups of an intercommunicator?)");
    context->roster = roster_hold(roster);
    context->rank = rank;
    context->references = 1;
    lanes_create(context);
    list_each(arrival, &context->arrivals, struct arrival, in_context.link)
        arrival_join_lane(context, arrival);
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
    lanes_destroy(context);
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

/* While closing, an unknown context of this job may belong to a session yet to come. */
bool context_refuses(const struct context *context, const struct flow *flow)
{
    return context->closed ||
           (contexts_closing && (context->roster || peer_is_foreign(flow->peer) ||
                                 context->id < CONTEXT_ID_SELF + CONTEXT_ID_STEP));
}

static void refuse_rendezvous(struct context *context, void *unused)
{
    (void)unused;
    list_each_safe(arrival, &context->arrivals, struct arrival, in_context.link) {
        if (!arrival->data && context_refuses(context, arrival->flow))
            arrival_discard(arrival);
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
        arrival_discard(arrival);
}
