#include "mpi/pml/flow.h"

#include "base/alloc.h"

/* A control frame that waits for room. */
struct control {
    struct list link;
    struct request *receive;
    struct frame frame;
    char payload[];
};

size_t flows_unanswered;

struct request *flow_next_message(const struct flow *flow)
{
    return flow->rendezvous && flow->rendezvous->out_of_room ? NULL : request_first(&flow->backlog);
}

struct request *flow_next_stream(const struct flow *flow)
{
    const struct rendezvous *rendezvous = flow->rendezvous;
    return rendezvous && rendezvous->unacknowledged < STREAM_AHEAD_MAX
               ? request_first(&rendezvous->outgoing)
               : NULL;
}

void flow_refresh(struct flow *flow)
{
    struct peer *peer = flow->peer;
    struct channel *channel = peer->bidden_goodbye ? NULL : peer->channel;
    bool blocked = channel && (!list_empty(&flow->control) || flow_next_message(flow) ||
                               flow_next_stream(flow));
    peer_set_blocked(peer, blocked);
    flow->channel = channel;
    /* The short cuts make no request, so the profiler would not hear of them. */
    bool may_cut_short = channel && !profiler_is_on;
    flow->take = may_cut_short && !blocked ? channel->btl->take : NULL;
    flow->direct_limit = 0;
    if (may_cut_short && list_empty(&flow->control) && list_empty(&flow->backlog))
        flow->direct_limit = min_size(channel->frame_max, channel->eager_max) + 1;
}

struct flow *flow_create(struct peer *peer)
{
    struct flow *flow = xcalloc(1, sizeof *flow);
    flow->peer = peer;
    flow->credit = CREDIT_INITIAL;
    flow->until_repaying = CREDIT_BATCH;
    list_init(&flow->control);
    list_init(&flow->backlog);
    list_init(&flow->lanes);
    peer->flow = flow;
    flow_refresh(flow);
    return flow;
}

static void rendezvous_init(struct rendezvous *rendezvous, struct flow *flow)
{
    *rendezvous = (struct rendezvous){.flow = flow};
    list_init(&rendezvous->transfers);
    list_init(&rendezvous->unanswered);
    list_init(&rendezvous->outgoing);
    list_init(&rendezvous->incoming);
    list_init(&rendezvous->announced);
    list_init(&rendezvous->fetchable);
    list_init(&rendezvous->watched);
}

struct rendezvous *flow_rendezvous(struct flow *flow)
{
    if (!flow->rendezvous) {
        flow->rendezvous = xmalloc(sizeof *flow->rendezvous);
        rendezvous_init(flow->rendezvous, flow);
    }
    return flow->rendezvous;
}

void flow_send_frame(struct flow *flow, const struct frame *frame, const void *payload,
                     struct request *receive)
{
    peer_touch(flow->peer);
    if (flow->channel && list_empty(&flow->control) &&
        flow->channel->btl->send(flow->channel, frame, payload)) {
        if (receive)
            transfer_finish(receive, MPI_SUCCESS);
        return;
    }
    struct control *control = xmalloc(sizeof *control + frame->size);
    *control = (struct control){.receive = receive, .frame = *frame};
    copy_bytes(control->payload, payload, frame->size);
    list_append(&flow->control, &control->link);
    flow_refresh(flow);
}

void flow_send_terms(struct flow *flow, uint8_t kind, struct terms terms)
{
    if (flow->peer->state == PEER_OPEN || flow->peer->state == PEER_SETTING_UP)
        flow_send_frame(flow, &(struct frame){.size = sizeof terms, .kind = kind}, &terms, NULL);
}

static void drop_control(struct flow *flow, int error)
{
    struct control *control = container_of(list_shift(&flow->control), struct control, link);
    if (control->receive)
        transfer_finish(control->receive, error);
    free(control);
}

bool flow_resume_control(struct flow *flow)
{
    const struct control *control = list_first(&flow->control, struct control, link);
    if (!flow->channel->btl->send(flow->channel, &control->frame, control->payload))
        return false;
    drop_control(flow, MPI_SUCCESS);
    return true;
}

void flow_return_credit(struct flow *flow, int64_t extension, uint32_t room)
{
    int64_t owed = CREDIT_BATCH - flow->until_repaying;
    int64_t amount = (owed > 0 ? owed : 0) + extension;
    flow->until_repaying += amount;
    if (flow->rendezvous)
        flow->rendezvous->they_lack = 0;
    flow_send_terms(flow, FRAME_CREDIT,
                    (struct terms){.length = (uint64_t)amount,
                                   .ticket = room,
                                   .flags = extension ? CREDIT_EXTENDED : 0});
}

static void on_bulk_done(struct bulk *bulk)
{
    transfer_finish(container_of(bulk, struct request, bulk), MPI_SUCCESS);
}

void flow_start_bulk(struct flow *flow, struct request *request)
{
    struct channel *channel = flow->peer->channel;
    list_append(&flow->rendezvous->transfers, &request->item.link);
    request->bulk = (struct bulk){.data = request->data, .size = request->length};
    request->bulk.done = on_bulk_done;
    peer_touch(flow->peer);
    if (request->sending)
        channel->btl->send_bulk(channel, &request->bulk);
    else
        channel->btl->receive_bulk(channel, &request->bulk);
}

static void on_pulled(struct bulk *bulk)
{
    struct request *receive = container_of(bulk, struct request, bulk);
    struct terms fin = {.ticket = receive->ticket};
    queue_remove(&receive->item);
    flow_send_frame(receive->flow, &(struct frame){.size = sizeof fin, .kind = FRAME_FIN}, &fin,
                    receive);
}

bool flow_start_pull(struct flow *flow, struct request *receive, const struct announcement *rts)
{
    struct channel *channel = flow->channel;
    receive->flow = flow;
    receive->ticket = rts->terms.ticket;
    receive->bulk = (struct bulk){
        .data = receive->data, .size = receive->length, .done = on_pulled, .offer = rts->offer};
    if (!channel->btl->pull || !channel->btl->pull(channel, &receive->bulk))
        return false;
    list_append(&flow->rendezvous->transfers, &receive->item.link);
    peer_touch(flow->peer);
    return true;
}

static void fail_all(struct flow *flow, struct list *requests)
{
    while (!list_empty(requests))
        transfer_finish(request_first(requests), peer_failure(flow->peer));
}

void flow_reset(struct flow *flow)
{
    while (!list_empty(&flow->control))
        drop_control(flow, peer_failure(flow->peer));
    struct rendezvous *rendezvous = flow->rendezvous;
    if (rendezvous) {
        fail_all(flow, &rendezvous->outgoing);
        fail_all(flow, &rendezvous->incoming);
        fail_all(flow, &rendezvous->transfers);
        list_each_safe(item, &rendezvous->announced, struct queue_item, link)
            queue_remove(item);
        while (list_shift(&rendezvous->fetchable))
            continue;
        list_remove(&rendezvous->watched);
        rendezvous_init(rendezvous, flow);
    }
    if (flow->taking)
        transfer_finish(flow->taking, peer_failure(flow->peer));
    flow->taking = NULL;
    flow->filling = NULL;
    flow->push_left = 0;
    flow->credit = CREDIT_INITIAL;
    flow->until_repaying = CREDIT_BATCH;
}
