/* A window's target side: it does what origins ask in frames. It runs inside the progress engine,
 * so on the progress thread while the program computes. */
#pragma once

#include "mpi/osc/attached.h"
#include "mpi/osc/protocol.h"

/* The first three are set by its owner, and the rest starts zeroed. */
struct service {
    struct comm *comm;
    struct sites *sites;
    bool dynamic;

    struct attached attached;
    unsigned messages;     /* under way, to or from the window */
    const struct rma *rma; /* whose these are */
    struct rma_exposure **exposures;
    size_t exposure_count;
};

/* Takes a frame of one of the kinds that go to a target. */
void service_hear(struct service *service, struct peer *peer, const struct frame *frame,
                  const void *payload);

/* Waits until nothing uses the window's memory, and frees what the service holds. */
void service_end(struct service *service);
