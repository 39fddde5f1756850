/* Frames of any kind, for the layers that have messages of their own. Such frames are not matched
 * and spend no credit. They keep their order among themselves, and may overtake MPI's messages. */
#pragma once

#include "mpi/link/peer.h"

/* The kinds from here to FRAME_BTL_FIRST are free for layers above the PML. */
enum {
    FRAME_LAYER_FIRST = 32
};

/* It runs inside the progress engine, perhaps on the progress thread. It may call frames_send, but
 * must not wait. Both pointers are good only until it returns. */
typedef void frame_handler(struct peer *peer, const struct frame *frame, const void *payload);

/* Frames of a kind that has no handler are dropped. */
void frames_register(uint8_t kind, frame_handler *handler);

/* Passes a frame to its handler. */
void frames_dispatch(struct peer *peer, const struct frame *frame, const void *payload);

/* The task is deferred whenever a peer has gone. There is one. */
void frames_on_departure(struct task *task);
void frames_note_departure(void);

/* The largest payload for a peer. It may rise when the link is made. */
static inline size_t frames_room(const struct peer *peer)
{
    return peer->channel ? peer->channel->frame_max : FRAME_MAX_LEAST;
}

/* Sends a frame, making the link if need be. It never blocks: a frame that must
 * wait is copied, so the layer has to limit how many it sends. It drops what is for a peer that has
 * gone. Finalizing does not wait for a frame, so a layer that needs one delivered awaits a reply.
 */
void frames_send(struct peer *peer, const struct frame *frame, const void *payload);
