/* A thread for calls that block, one at a time. libuv's pool would take four threads with 32 MiB of
 * stack, and aborts in silence where ulimit allows less. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Fill in the first two, and leave the rest zero. It lasts as long as the process. */
struct worker {
    void (*work)(struct worker *worker); /* in the thread, on a small stack */
    void (*done)(struct worker *worker); /* then in the loop */
    bool started;
    uv_sem_t wanted;
    uv_sem_t finished; /* it hands what the work wrote to the loop */
    uv_async_t wake_up;
};

/* Makes the thread, unless it has one. If there can be none, mpirun says so and exits. */
void worker_start(struct worker *worker);

/* Starts it, and has the work done once. The last must be done. */
void worker_run(struct worker *worker);
