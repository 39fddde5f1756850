/* Calling a daemon that stands by. Its addresses are raced until one proves to be its own. */
#pragma once

#include "run/tree/channel.h"

struct call;

/* One is called, from the loop, and the call is then over. */
struct call_listener {
    void (*answered)(void *context, struct channel_ends ends);
    void (*failed)(void *context, const char *reason);
};

/* Only connecting has a time limit, in milliseconds: a busy host may be slow to answer. */
struct call *call_start(const char *invitation, uint64_t limit,
                        const struct call_listener *listener, void *context);

/* It accepts NULL. */
void call_cancel(struct call *call);
