/* Dialling a card: its addresses are raced until one socket authenticates as the card's owner.
 * Only connecting has a deadline, since a process that is computing answers nothing. */
#pragma once

#include "mpi/link/handshake.h"
#include "mpi/link/wire.h"

struct dial;

/* Exactly one is called, from the loop, and the dial is then over. */
struct dial_events {
    /* The wire must be handed over or closed. */
    void (*answered)(void *owner, struct wire *wire, const struct introduction *target);
    /* If absent, the host was reached and the process is not there. */
    void (*failed)(void *owner, bool absent, const char *reason);
};

/* The own card must outlast the dial; the target's is copied. */
struct dial *dial_start(const struct card *target, const struct card *own,
                        const struct dial_events *events, void *owner);
void dial_cancel(struct dial *dial);
