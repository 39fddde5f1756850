#include "mpi/pml/frames.h"

#include "mpi/link/connect.h"
#include "mpi/pml/flow.h"

static frame_handler *handlers[UINT8_MAX + 1];
static struct task *departure_task;

void frames_register(uint8_t kind, frame_handler *handler)
{
    handlers[kind] = handler;
}

void frames_dispatch(struct peer *peer, const struct frame *frame, const void *payload)
{
    if (handlers[frame->kind])
        handlers[frame->kind](peer, frame, payload);
}

void frames_on_departure(struct task *task)
{
    departure_task = task;
}

void frames_note_departure(void)
{
    if (departure_task)
        progress_defer(departure_task);
}

void frames_send(struct peer *peer, const struct frame *frame, const void *payload)
{
    if (peer->state == PEER_GONE)
        return;
    flow_send_frame(flow_of(peer), frame, payload, NULL);
    if (!peer->channel)
        peer_connect(peer);
}
