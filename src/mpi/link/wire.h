/* A socket in the loop, carrying the messages of base/message.h. It never reads past the end of a
 * message, so that it can be handed over to a BTL between any two. */
#pragma once

#include "base/inbox.h"
#include "base/list.h"

#include <uv.h>

struct wire;

/* A callback may close the wire, or give it to another owner. */
struct wire_events {
    void (*message)(struct wire *wire, struct message *message);
    void (*ended)(struct wire *wire, int error); /* 0 for a plain end of file */
    /* If this is set, it is called in place of any reading. */
    void (*stirred)(struct wire *wire);
};

struct wire {
    int socket;
    bool connected; /* some bytes have left */
    size_t body_max;
    struct buffer out; /* append messages here, then wire_flush */

    const struct wire_events *events;
    void *owner;

    uv_poll_t poll;
    struct inbox in;
    int descriptor; /* a descriptor that has yet to leave with out, or -1 */
    struct list held_up;
    int error;
    int watched;
};

/* Opens a non-blocking stream socket, or returns -1 with errno set. */
int wire_socket(int family);

/* Takes the socket, which may still be connecting. Messages are limited to a handshake's size. */
struct wire *wire_create(int socket, const struct wire_events *events, void *owner);

/* Closes the socket at once. No callback follows. */
void wire_close(struct wire *wire);

void wire_hand_over(struct wire *wire, const struct wire_events *events, void *owner);

/* Sends what is in out, now or when there is room. An error shows later, as the wire's end. */
void wire_flush(struct wire *wire);

/* The same, with a descriptor attached unless it is -1. That stays the caller's. It is left out
 * if the user has too many in flight for seconds on end. */
void wire_flush_with(struct wire *wire, int descriptor);

/* Reads what has come without waiting for the loop to say so. */
void wire_read(struct wire *wire);

/* Sets the UV_READABLE and UV_WRITABLE conditions that stir the wire. */
void wire_watch(struct wire *wire, int conditions);
