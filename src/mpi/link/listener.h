/* The sockets behind a card. A listener takes calls, and passes on those that know its key. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "mpi/link/handshake.h"
#include "mpi/link/wire.h"

struct listener;

/* Receives an authenticated wire, which it must hand over or close. */
typedef void listener_callback(struct listener *listener, struct wire *wire,
                               const struct introduction *caller);

struct listener {
    struct card card;
    bool is_public; /* it listens on every interface, and the card has their addresses */

    listener_callback *accepted;
    struct list doors;
    struct list strangers; /* callers that have shown nothing yet, oldest first */
    struct list greeted;   /* callers that have said a valid hello */
    struct map hellos;     /* the same, by their hellos */
    size_t stranger_count;
};

/* Listens on this host alone, as this process but with the given key. */
int listener_open(struct listener *listener, const uint8_t key[JOB_KEY_SIZE],
                  listener_callback *accepted);

/* Listens on loopback TCP too. */
int listener_use_loopback(struct listener *listener);

/* Listens for other hosts too, unless it does already. */
int listener_go_public(struct listener *listener);

/* Hangs up on callers that have not been passed on. The memory is the caller's to free. */
void listener_close(struct listener *listener);
