#include "mpi/pml/fill.h"

void fill_at(const struct request *request, size_t offset, const void *bytes, size_t size)
{
    if (offset >= request->size)
        return;
    size = min_size(size, request->size - offset);
    if (request->layout)
        layout_unpack(request->layout, request->data, offset, size, bytes);
    else
        copy_bytes(request->data + offset, bytes, size);
}

void fill_whole_slowly(struct request *request, const void *payload)
{
    fill_at(request, 0, payload, request->status.size);
    request_complete(request, transfer_check_length(request));
}

void fill_begin(struct request *request, size_t length, size_t moved)
{
    request->stage = STAGE_MOVING;
    request->length = length;
    request->moved = moved;
    transfer_begin(request);
}

void fill_from_rts(struct flow *flow, struct request *request, const struct announcement *rts)
{
    struct rendezvous *rendezvous = flow_rendezvous(flow);
    struct terms answer = {.length = min_size(rts->terms.length, request->size),
                           .ticket = rts->terms.ticket};
    bool is_direct = !request->layout && answer.length && flow->channel;
    fill_begin(request, answer.length, 0);
    if (is_direct && rts->offer.address && flow_start_pull(flow, request, rts))
        return;
    answer.bulk = is_direct && rts->terms.bulk;
    if (answer.bulk)
        flow_start_bulk(flow, request);
    else if (answer.length)
        queue_append(&rendezvous->incoming, &request->item, (int32_t)answer.ticket);
    struct frame cts = {.size = sizeof answer, .kind = FRAME_CTS};
    flow_send_frame(flow, &cts, &answer, answer.length ? NULL : request);
}

/* Takes over from an arrival whose data has begun to come. */
static void fill_rest(struct request *request, const struct arrival *arrival)
{
    fill_at(request, 0, arrival->data, arrival->filled);
    fill_begin(request, arrival->length, arrival->filled);
}

void fill_from_arrival(struct arrival *arrival, struct request *request)
{
    struct flow *flow = arrival->flow;
    const struct rts *rts = arrival->by_rts ? rts_of(arrival) : NULL;
    bool is_announced = rts && !list_empty(&rts->announced.link);
    note_match(request, arrival->source, arrival_tag(arrival), arrival->length);
    if (arrival->data && arrival->filled == arrival->length) {
        fill_whole(request, arrival->source, arrival_tag(arrival), arrival->data, arrival->length);
    } else if (arrival->data && flow->filling == arrival) {
        fill_rest(request, arrival);
        flow->taking = request;
    } else if (arrival->data && is_announced) {
        fill_rest(request, arrival);
        queue_append(&flow->rendezvous->incoming, &request->item, rts->announced.key);
    } else if (is_announced) {
        struct terms terms = {
            .length = arrival->length, .ticket = (uint32_t)rts->announced.key, .bulk = rts->bulk};
        fill_from_rts(flow, request, &(struct announcement){terms, rts->offer});
    } else {
        request_complete(request, peer_failure(flow->peer));
    }
    arrival_free(arrival);
}
