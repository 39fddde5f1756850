/* mpirun's stdout or stderr. The descriptor is shared with the user's shell, so it is never made
 * non-blocking: libuv's threads do the writing, and a slow reader holds up only them. */
#pragma once

#include "base/buffer.h"

#include <uv.h>

struct sink {
    int descriptor;
    void (*wrote)(struct sink *sink); /* called after each write, and after a failure */
    int error;                        /* an errno. From then on, bytes are dropped */
    bool busy;
    struct buffer queued;
    struct buffer writing; /* a thread has it while the sink is busy */
    int result;            /* that thread's */
    uv_work_t work;
};

void sink_write(struct sink *sink, const void *bytes, size_t size);

/* The bytes not yet known to be written. */
size_t sink_backlog(const struct sink *sink);
