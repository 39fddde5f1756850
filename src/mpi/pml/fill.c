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

void fill_scattered_or_cut(struct request *request, const void *payload)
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

void fill_from_rts(struct flow *flow, struct request *request, const struct terms *terms)
{
    fill_begin(request, min_size(terms->length, request->size), 0);
    if (flow->peer->state == PEER_GONE) {
        transfer_finish(request, flow_failure(flow));
        return;
    }
    request->ticket = terms->ticket;
    request->by_bulk = terms->bulk && !request->layout && request->length && flow->channel;
    struct terms answer = {request->length, request->ticket, request->by_bulk};
    struct frame cts = {.size = sizeof answer, .kind = FRAME_CTS};
    list_append(request->length && !request->by_bulk ? &flow->streams : &flow->transfers,
                &request->item.link);
    if (request->by_bulk)
        flow_start_bulk(flow, request);
    flow_send_frame(flow, &cts, &answer, answer.length ? NULL : request);
}

void fill_from_arrival(struct arrival *arrival, struct request *request)
{
    struct flow *flow = arrival->flow;
    size_t length = arrival->terms.length;
    note_match(request, arrival->source, arrival->tag, length);
    if (arrival->is_rts) {
        fill_from_rts(flow, request, &arrival->terms);
    } else if (arrival->filled == length) {
        fill_whole(request, arrival->source, arrival->tag, arrival->data, length);
    } else if (flow->filling == arrival) {
        fill_at(request, 0, arrival->data, arrival->filled);
        fill_begin(request, length, arrival->filled);
        flow->taking = request;
    } else {
        request_complete(request, flow_failure(flow));
    }
    if (!arrival->is_rts)
        flow_repay(flow, length);
    arrival_free(arrival);
}
