#include "mpi/pml/flow.h"

#include "base/alloc.h"

/* A control frame that waits for room. */
struct control {
    struct list link;
    struct request *receive;
    struct frame frame;
    char payload[];
};

void flow_refresh(struct flow *flow)
{
    struct peer *peer = flow->peer;
    flow->channel = peer->bidden_goodbye ? NULL : peer->channel;
    peer_set_blocked(peer,
                     flow->channel && !(list_empty(&flow->control) && list_empty(&flow->backlog)));
    flow->take = flow->channel && !peer->blocked ? flow->channel->btl->take : NULL;
    flow->direct_limit = 0;
    if (flow->channel && !peer->blocked)
        flow->direct_limit = min_size(flow->channel->frame_max, flow->channel->eager_max) + 1;
}

struct flow *flow_create(struct peer *peer)
{
    struct flow *flow = xcalloc(1, sizeof *flow);
    flow->peer = peer;
    flow->credit = CREDIT_LIMIT;
    flow->until_repaying = CREDIT_BATCH;
    list_init(&flow->control);
    list_init(&flow->backlog);
    list_init(&flow->unanswered);
    list_init(&flow->streams);
    list_init(&flow->transfers);
    list_init(&flow->lanes);
    peer->flow = flow;
    flow_refresh(flow);
    return flow;
}

int flow_failure(const struct flow *flow)
{
    struct buffer name = {0};
    peer_describe(flow->peer, &name);
    failure_describe("%s %s", buffer_text(&name), flow->peer->fate);
    buffer_free(&name);
    return MPI_ERR_PROC_ABORTED;
}

void flow_send_frame(struct flow *flow, const struct frame *frame, const void *payload,
                     struct request *receive)
{
    peer_touch(flow->peer);
    if (flow->direct_limit && flow->channel->btl->send(flow->channel, frame, payload)) {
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

void flow_return_credit(struct flow *flow)
{
    size_t owed = (size_t)(CREDIT_BATCH - flow->until_repaying);
    flow->until_repaying = CREDIT_BATCH;
    flow_send_terms(flow, FRAME_CREDIT, (struct terms){.length = owed});
}

static void on_bulk_done(struct bulk *bulk)
{
    transfer_finish(container_of(bulk, struct request, bulk), MPI_SUCCESS);
}

void flow_start_bulk(struct flow *flow, struct request *request)
{
    struct channel *channel = flow->peer->channel;
    request->bulk = (struct bulk){.data = request->data, .size = request->length};
    request->bulk.done = on_bulk_done;
    peer_touch(flow->peer);
    if (request->sending)
        channel->btl->send_bulk(channel, &request->bulk);
    else
        channel->btl->receive_bulk(channel, &request->bulk);
}

static void fail_all(struct flow *flow, struct list *requests)
{
    while (!list_empty(requests))
        transfer_finish(request_first(requests), flow_failure(flow));
}

void flow_reset(struct flow *flow)
{
    while (!list_empty(&flow->control))
        drop_control(flow, flow_failure(flow));
    fail_all(flow, &flow->backlog);
    fail_all(flow, &flow->unanswered);
    fail_all(flow, &flow->streams);
    fail_all(flow, &flow->transfers);
    if (flow->taking)
        transfer_finish(flow->taking, flow_failure(flow));
    flow->taking = NULL;
    flow->filling = NULL;
    flow->push_left = 0;
    flow->credit = CREDIT_LIMIT;
    flow->until_repaying = CREDIT_BATCH;
}
