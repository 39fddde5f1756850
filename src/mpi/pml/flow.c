#include "base/alloc.h"
#include "mpi/pml/fill.h"

enum {
    /* Frames sent between polls. A long backlog must hear of credit, or it turns into RTSs. */
    RESUME_BURST = 256
};

size_t flow_unfinished;

/* Brings what the fast paths read into line with the link and the backlog. */
static void refresh(struct flow *flow)
{
    struct peer *peer = flow->peer;
    flow->channel = peer->bidden_goodbye ? NULL : peer->channel;
    peer->blocked = flow->channel && !list_empty(&flow->backlog);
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
    list_init(&flow->backlog);
    list_init(&flow->unanswered);
    list_init(&flow->streams);
    list_init(&flow->transfers);
    list_init(&flow->lanes);
    peer->flow = flow;
    refresh(flow);
    return flow;
}

void flow_freed(struct peer *peer)
{
    free(peer->flow);
}

int flow_failure(const struct flow *flow)
{
    struct buffer name = {0};
    peer_describe(flow->peer, &name);
    failure_describe("%s %s", buffer_text(&name), flow->peer->fate);
    buffer_free(&name);
    return MPI_ERR_PROC_ABORTED;
}

void flow_finish(struct request *request, int error)
{
    list_remove(&request->link);
    flow_unfinished--;
    if (!error && !request->sending)
        error = fill_outcome(request);
    request_complete(request, error);
}

static bool is_control(const struct request *request)
{
    return request->stage == STAGE_REFUSE || request->stage == STAGE_CREDIT;
}

static bool send_answer(struct flow *flow, struct request *request)
{
    struct terms terms = {request->length, request->ticket, request->by_bulk};
    struct frame frame = {.size = sizeof terms, .kind = FRAME_CTS};
    if (is_control(request))
        frame.kind = request->stage == STAGE_CREDIT ? FRAME_CREDIT : FRAME_REFUSE;
    if (!flow->channel->btl->send(flow->channel, &frame, &terms))
        return false;
    list_remove(&request->link);
    if (is_control(request))
        free(request);
    else
        fill_cts_sent(flow, request);
    return true;
}

bool flow_resume(struct peer *peer)
{
    struct flow *flow = peer->flow;
    bool moved = false;
    for (int sent = 0; sent < RESUME_BURST && flow->channel && !list_empty(&flow->backlog);
         sent++) {
        struct request *request = list_first(&flow->backlog, struct request, link);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a control frame is unlinked before it is
         * freed */
        if (!(request->sending ? send_next_frame(flow, request) : send_answer(flow, request)))
            break;
        moved = true;
    }
    refresh(flow);
    return moved;
}

void flow_enqueue(struct flow *flow, struct request *request, enum stage stage)
{
    struct peer *peer = flow->peer;
    bool is_first = list_empty(&flow->backlog);
    request->stage = (uint8_t)stage;
    list_append(&flow->backlog, &request->link);
    peer_touch(peer);
    if (!flow->channel)
        peer_connect(peer);
    if (is_first)
        flow_resume(peer);
}

void flow_post_control(struct flow *flow, enum stage stage, uint32_t ticket, size_t length)
{
    if (flow->peer->state != PEER_OPEN && flow->peer->state != PEER_SETTING_UP)
        return;
    struct request *control = xcalloc(1, sizeof *control);
    control->ticket = ticket;
    control->length = length;
    flow_enqueue(flow, control, stage);
}

void flow_return_credit(struct flow *flow)
{
    size_t owed = (size_t)(CREDIT_BATCH - flow->until_repaying);
    flow->until_repaying = CREDIT_BATCH;
    flow_post_control(flow, STAGE_CREDIT, 0, owed);
}

static void on_bulk_done(struct bulk *bulk)
{
    flow_finish(container_of(bulk, struct request, bulk), MPI_SUCCESS);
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

static bool list_has(const struct list *requests, const struct context *context)
{
    list_each(request, requests, struct request, link) {
        if (request->context == context)
            return true;
    }
    return false;
}

bool flow_carries(const struct flow *flow, const struct context *context)
{
    return list_has(&flow->backlog, context) || list_has(&flow->unanswered, context) ||
           list_has(&flow->streams, context) || list_has(&flow->transfers, context) ||
           (flow->taking && flow->taking->context == context);
}

static void fail_all(struct flow *flow, struct list *requests)
{
    for (struct list *link; (link = list_shift(requests));) {
        struct request *request = container_of(link, struct request, link);
        if (is_control(request))
            free(request);
        else
            flow_finish(request, flow_failure(flow));
    }
}

void flow_changed(struct peer *peer)
{
    if (peer->state == PEER_GONE && peer->died)
        departure_fail_wildcards();
    struct flow *flow = peer->flow;
    if (!flow)
        return;
    if (peer->state == PEER_GONE) {
        fail_all(flow, &flow->backlog);
        fail_all(flow, &flow->unanswered);
        fail_all(flow, &flow->streams);
        fail_all(flow, &flow->transfers);
        if (flow->taking)
            flow_finish(flow->taking, flow_failure(flow));
        flow->taking = NULL;
        flow->filling = NULL;
        flow->push_left = 0;
        flow->credit = CREDIT_LIMIT;
        flow->until_repaying = CREDIT_BATCH;
        departure_fail_receives(flow);
    }
    refresh(flow);
}
