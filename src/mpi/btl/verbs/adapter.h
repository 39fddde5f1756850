/* An open device, and all that its channels share: one completion queue, one shared receive queue
 * if it has such things, and one registered pool of buffers of a fixed size. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "mpi/btl/verbs/format.h"
#include "mpi/btl/verbs/library.h"

#include <uv.h>

enum {
    VERBS_RECEIVES = 256, /* in the pool */
    VERBS_SEND_BUFFERS = 64,
    VERBS_RINGS = 16,
    VERBS_INLINE_MAX = 188,      /* the most with which a send queue on mlx5 fits in 32 KiB */
    VERBS_COMPLETIONS = 4095,    /* at least. Providers add one, and round up to a power of two */
    VERBS_LOCKED_NEED = 4 << 20, /* the pool, the queues, and some room for users' buffers */
};

struct verbs_pool {
    char scratch[VERBS_SCRATCH_SIZE]; /* for writes whose only purpose is to complete */
    struct verbs_slot rings[VERBS_RINGS][VERBS_SLOTS];
    struct verbs_packet receives[VERBS_RECEIVES];
    struct verbs_packet sends[VERBS_SEND_BUFFERS];
};

struct verbs_adapter {
    struct verbs_adapter *next;
    struct ibv_context *context;
    struct ibv_device_attr device;
    uint32_t inline_max; /* the most that the device has not refused */
    int relaxed;         /* the access flag for memory that is read only after a completion, or 0 */
    struct poller poller;
    struct list chores;        /* pairs that have something to do */
    struct list retired;       /* queue pairs that wait to be destroyed */
    struct list rings;         /* those that are lent */
    struct verbs_cache *cache; /* region.c's own */

    /* The rest is valid once verbs_adapter_start has succeeded. */
    struct ibv_cq *cq;
    struct ibv_srq *srq; /* or NULL */
    struct ibv_pd *pd;
    struct ibv_mr *strict_mr; /* the pool's scratch and rings */
    struct ibv_mr *frames_mr; /* the rest of it */
    struct verbs_pool *pool;
    struct verbs_buffers *buffers; /* these two are made with the first queue pair */
    struct verbs_receives *receives;

    struct map pairs;          /* by number */
    struct verbs_pair *recent; /* the last that was looked up, or NULL */

    /* A completion that was polled alone, and is left for the next poll. */
    bool is_holding;
    struct ibv_wc held;

    /* The completion queue has a place for every receive, and for every request that is not known
     * to have completed, since a queue pair that fails flushes them all. */
    unsigned receives_max;
    unsigned requests;
    unsigned requests_max;

    unsigned sleeps;
    unsigned rings_taken; /* a bit each */

    struct ibv_comp_channel *doorbell;
    bool armed;
    uv_poll_t *doorbell_watcher;
    uv_poll_t *event_watcher;
};

/* Is given each asynchronous event, from the loop. */
typedef void verbs_event_handler(struct verbs_adapter *adapter,
                                 const struct ibv_async_event *event);

bool verbs_adapter_suits(const struct ibv_device_attr *device);

/* The remote accesses that it can serve, as flags for a queue pair or a region. */
int verbs_adapter_access(const struct verbs_adapter *adapter);

/* Takes over the context, and makes nothing yet. */
struct verbs_adapter *verbs_adapter_create(struct ibv_context *context);

/* Makes the pool, and queues that suit the job and the limit on locked memory, unless they exist.
 * Returns false, and appends why, on failure. */
bool verbs_adapter_start(struct verbs_adapter *adapter, size_t locked_max,
                         verbs_event_handler *handler, struct buffer *reason);

/* For one that has not been started. Any other lasts as long as the process. */
void verbs_adapter_destroy(struct verbs_adapter *adapter);

/* Has the next completion wake the loop. Returns false if it cannot. */
bool verbs_adapter_arm(struct verbs_adapter *adapter);

/* Appends that an action failed with an errno, and the limit on locked memory if that may be why.
 */
void verbs_adapter_explain(const struct verbs_adapter *adapter, const char *action, int error,
                           struct buffer *reason);
