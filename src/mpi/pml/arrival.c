#include "mpi/pml/arrival.h"

#include "base/alloc.h"
#include "mpi/rte/rte.h"

enum {
    /* By default a host's ranks may together fill this part of its memory. */
    MEMORY_DIVISOR = 4
};

static size_t total_bytes;
static struct list probes = LIST_INIT(probes);

void arrival_join_lane(struct context *context, struct arrival *arrival)
{
    if (context->roster && (unsigned)arrival->source < (unsigned)context->roster->size)
        queue_append(&lane_of(context, arrival->source)->arrivals, &arrival->in_lane,
                     arrival_tag(arrival));
}

static void count_bytes(struct flow *flow, ptrdiff_t change)
{
    flow->held_bytes += (size_t)change;
    total_bytes += (size_t)change;
}

static void hold_data(struct arrival *arrival, char *data)
{
    arrival->data = data;
    arrival->flow->held += credit_cost(arrival->length);
    count_bytes(arrival->flow, (ptrdiff_t)arrival->length);
}

/* Probes that share a key by chance only wake in vain. */
static int32_t probe_key(const struct context *context, int source, int tag)
{
    uint64_t hash = (context->id ^ label_of(source, tag)) * UINT64_C(0x9e3779b97f4a7c15);
    return (int32_t)(hash >> 32);
}

void arrival_expect(struct request *probe)
{
    queue_append(&probes, &probe->item, probe_key(probe->context, probe->rank, probe->tag));
}

static OUT_OF_LINE void wake_probes(const struct context *context, int source, int tag)
{
    const int32_t keys[] = {
        probe_key(context, source, tag),
        probe_key(context, source, MPI_ANY_TAG),
        probe_key(context, MPI_ANY_SOURCE, tag),
        probe_key(context, MPI_ANY_SOURCE, MPI_ANY_TAG),
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        for (struct queue_item *item; (item = queue_find(&probes, keys[i]));) {
            queue_remove(item);
            progress_announce_to(request_of(item));
        }
    }
}

static void enqueue(struct arrival *arrival, struct context *context, struct flow *flow,
                    const struct frame *frame, size_t length)
{
    arrival->flow = flow;
    arrival->source = frame->source;
    arrival->length = length;
    arrival->filled = 0;
    peer_hold(flow->peer);
    queue_item_init(&arrival->in_lane);
    queue_append(&context->arrivals, &arrival->in_context, frame->tag);
    arrival_join_lane(context, arrival);
    if (!list_empty(&probes))
        wake_probes(context, frame->source, frame->tag);
}

struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t length)
{
    struct arrival *arrival = xmalloc(sizeof *arrival + length);
    arrival->by_rts = false;
    enqueue(arrival, context, flow, frame, length);
    count_bytes(flow, sizeof *arrival);
    hold_data(arrival, (char *)(arrival + 1));
    return arrival;
}

void rts_create(struct context *context, struct flow *flow, const struct frame *frame,
                const struct announcement *announcement)
{
    const struct terms *terms = &announcement->terms;
    struct rendezvous *rendezvous = flow_rendezvous(flow);
    struct rts *rts = xmalloc(sizeof *rts);
    *rts = (struct rts){.arrival.by_rts = true, .bulk = terms->bulk, .offer = announcement->offer};
    enqueue(&rts->arrival, context, flow, frame, terms->length);
    count_bytes(flow, sizeof *rts);
    queue_append(&rendezvous->announced, &rts->announced, (int32_t)terms->ticket);
    list_init(&rts->fetchable);
    if (terms->flags & RTS_BUFFERABLE)
        list_append(&rendezvous->fetchable, &rts->fetchable);
}

struct rts *rts_find(struct flow *flow, uint32_t ticket)
{
    struct queue_item *item = queue_find(&flow_rendezvous(flow)->announced, (int32_t)ticket);
    return item ? container_of(item, struct rts, announced) : NULL;
}

struct rts *rts_to_fetch(const struct flow *flow, bool extending)
{
    if (!flow->rendezvous || list_empty(&flow->rendezvous->fetchable))
        return NULL;
    struct rts *rts = list_first(&flow->rendezvous->fetchable, struct rts, fetchable);
    bool allowed = flow->held + credit_cost(rts->arrival.length) <= CREDIT_INITIAL;
    return allowed || (extending && arrivals_room()) ? rts : NULL;
}

void rts_fetch(struct rts *rts)
{
    struct flow *flow = rts->arrival.flow;
    size_t length = rts->arrival.length;
    struct terms cts = {
        .length = length, .ticket = (uint32_t)rts->announced.key, .flags = CTS_BUFFERED};
    list_remove(&rts->fetchable);
    if (length == 0)
        queue_remove(&rts->announced);
    hold_data(&rts->arrival, xmalloc(max_size(length, 1)));
    flow->until_repaying += credit_cost(length);
    flow_send_terms(flow, FRAME_CTS, cts);
}

void arrival_free(struct arrival *arrival)
{
    struct flow *flow = arrival->flow;
    queue_remove(&arrival->in_context);
    queue_remove(&arrival->in_lane);
    if (flow->filling == arrival)
        flow->filling = NULL;
    if (flow->rendezvous)
        flow->rendezvous->earned = 0;
    if (arrival->data) {
        flow->held -= credit_cost(arrival->length);
        count_bytes(flow, -(ptrdiff_t)arrival->length);
        flow_repay(flow, arrival->length);
    }
    count_bytes(flow, -(ptrdiff_t)(arrival->by_rts ? sizeof(struct rts) : sizeof *arrival));
    if (arrival->by_rts) {
        queue_remove(&rts_of(arrival)->announced);
        list_remove(&rts_of(arrival)->fetchable);
        free(arrival->data);
    }
    peer_release(flow->peer);
    free(arrival);
}

void arrival_discard(struct arrival *arrival)
{
    const struct queue_item *announced = arrival->data ? NULL : &rts_of(arrival)->announced;
    if (announced && !list_empty(&announced->link))
        flow_send_terms(arrival->flow, FRAME_REFUSE,
                        (struct terms){.ticket = (uint32_t)announced->key});
    arrival_free(arrival);
}

size_t arrivals_limit(void)
{
    static uint64_t limit = UINT64_MAX;
    if (limit != UINT64_MAX)
        return limit;
    uint64_t constraint = uv_get_constrained_memory();
    uint64_t memory = min_size(uv_get_total_memory(), constraint ? constraint : SIZE_MAX);
    uint64_t share = memory / max_size((size_t)rte_self.local_size, 1);
    const char *text = setting_get(SETTING_UNEXPECTED_MAX);
    if (!text || !setting_parse_size(text, share, &limit))
        limit = share / MEMORY_DIVISOR;
    return limit;
}

size_t arrivals_room(void)
{
    return arrivals_limit() - min_size(total_bytes, arrivals_limit());
}
