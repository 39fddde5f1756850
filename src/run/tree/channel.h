/* A byte stream to another process, read as messages or as lines. Writing never blocks and never
 * fails: bytes are queued, go out together before the loop next sleeps, and are dropped if the
 * other end has gone. Callers bound the queue with credit of their own. */
#pragma once

#include "base/message.h"

struct channel;

struct channel_ends {
    int in;
    int out;           /* may be the same */
    struct seal *seal; /* from malloc, after its handshake; or NULL for bytes as they are */
};

/* A callback may destroy the channel, or give it other callbacks. */
struct channel_callbacks {
    void (*line)(void *context, char *line); /* if it is NULL, the stream holds messages */
    void (*message)(void *context, uint8_t type, struct reader *body);
    void (*drained)(void *context);           /* all is written. It may be NULL */
    void (*closed)(void *context, int error); /* 0 at the end of file. Nothing more is read */
    size_t size_max;                          /* of a body; longer lines are cut */
};

/* Takes over the descriptors, which may be one and the same. */
struct channel *channel_create(int in, int out, const struct channel_callbacks *callbacks,
                               void *context);
/* Likewise, and the seal. */
struct channel *channel_from_ends(struct channel_ends ends,
                                  const struct channel_callbacks *callbacks, void *context);
void channel_rebind(struct channel *channel, const struct channel_callbacks *callbacks,
                    void *context);

/* Writes what fits at once, and closes. It accepts NULL. */
void channel_destroy(struct channel *channel);

/* These return the buffer to append raw bytes to, or a message's body, until the next call. Given a
 * NULL channel, they return one that goes nowhere. */
struct buffer *channel_bytes(struct channel *channel);
struct buffer *channel_message(struct channel *channel, uint8_t type);

/* Sends an empty message with a copy of the descriptor, as the first thing on a socket. Nothing is
 * sent if the kernel refuses, as it does when the user has too many descriptors in flight. */
void channel_pass(struct channel *channel, uint8_t type, int descriptor);

/* Writes what fits of all that is queued, without waiting for the loop. */
void channel_flush_all(void);

/* Delivers all that has arrived, without waiting for the loop. */
void channel_read_now(struct channel *channel);

/* Sends an end of file down a socket, in place of whatever does not fit at once. */
void channel_shut(struct channel *channel);
