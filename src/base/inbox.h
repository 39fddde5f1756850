/* Reading the messages of base/message.h from a socket, one at a time. It never blocks, and never
 * reads past the end of a message, so the socket can be put to another use between any two. */
#pragma once

#include "base/message.h"

struct inbox {
    struct buffer bytes;
    bool whole;     /* they are the message last returned */
    int descriptor; /* that came with them, or -1 */
};

#define INBOX_INIT                                                                                 \
    {                                                                                              \
        .descriptor = -1                                                                           \
    }

/* Returns 0 and the next message, which lasts until the next call. Otherwise it returns -EAGAIN if
 * that has not all come, -ESHUTDOWN at the end of file, -EMSGSIZE if its body is larger than
 * body_max, or the socket's own negative errno. */
int inbox_receive(struct inbox *inbox, int socket, size_t body_max, struct message *message);

/* Gives the caller the descriptor that came with the last message, or -1. One that is not taken is
 * closed by the next call. */
int inbox_take_descriptor(struct inbox *inbox);

/* Leaves it as new. */
void inbox_free(struct inbox *inbox);
