/* mpirun's stdout or stderr. The descriptor is shared with the user's shell, so it is never made
 * non-blocking: a thread does the writing, and a slow reader holds up only that. */
#pragma once

#include "base/buffer.h"
#include "run/head/worker.h"

struct sink {
    int descriptor;
    void (*wrote)(struct sink *sink); /* called after each write, and after a failure */
    int error;                        /* an errno. From then on, bytes are dropped */
    bool busy;
    struct buffer queued;
    struct buffer writing; /* a thread has it while the sink is busy */
    int result;            /* that thread's */
    struct worker worker;
};

void sink_init(struct sink *sink, int descriptor, void (*wrote)(struct sink *sink));
void sink_write(struct sink *sink, const void *bytes, size_t size);

/* The bytes not yet known to be written. */
size_t sink_backlog(const struct sink *sink);
