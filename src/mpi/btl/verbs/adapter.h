/* An open device, and all that its channels share: one completion queue, one shared receive queue,
 * and one registered pool of buffers whose size does not depend on the number of peers. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "mpi/btl/btl.h"
#include "mpi/btl/verbs/library.h"

#include <uv.h>

/* Peers rely on these. */
enum {
    VERBS_FRAME_MAX = 8192,
    VERBS_SLOTS = 128,               /* in a ring */
    VERBS_CREDITS = VERBS_SLOTS - 1, /* a frame counts as received while its slot is being read */
    VERBS_SLOT_SIZE = 192,
    VERBS_SCRATCH_SIZE = 4096, /* the largest MTU */
};

enum {
    VERBS_RECEIVES = 256,
    VERBS_RECEIVE_BATCH = 32,
    VERBS_SEND_BUFFERS = 64,
    VERBS_RINGS = 16,
    /* Signalled requests that may be unfinished at once. The rest of the completion queue is for
     * receives, and for the requests that a failed queue pair flushes. */
    VERBS_SIGNALS_MAX = 1024,
    VERBS_COMPLETIONS = 4095,    /* providers add one, and round up to a power of two */
    VERBS_LOCKED_NEED = 4 << 20, /* the pool, the queues, and some room for users' buffers */
};

struct verbs_packet {
    _Alignas(64) struct frame frame;
    char payload[VERBS_FRAME_MAX];
};

/* A frame is written to the end of its slot, payload first, so that the stamp lands last. */
struct verbs_trailer {
    struct frame frame;
    uint64_t stamp; /* the frame's number on its channel, counting from 1 */
};

struct verbs_slot {
    char payload[VERBS_SLOT_SIZE - sizeof(struct verbs_trailer)];
    struct verbs_trailer trailer;
};

struct verbs_pool {
    char scratch[VERBS_SCRATCH_SIZE]; /* for writes whose only purpose is to complete */
    struct verbs_slot rings[VERBS_RINGS][VERBS_SLOTS];
    struct verbs_packet receives[VERBS_RECEIVES];
    struct verbs_packet sends[VERBS_SEND_BUFFERS];
};

/* Its address is its request's id. */
struct verbs_receive {
    struct ibv_recv_wr request;
    struct ibv_sge part;
    struct verbs_packet *packet;
};

struct verbs_send_buffer {
    struct list link;
    struct verbs_packet *packet;
    uint64_t request; /* the number of the request that is using it */
};

struct verbs_adapter {
    struct verbs_adapter *next;
    struct ibv_context *context;

    /* The rest is valid once verbs_adapter_start has succeeded. */
    struct verbs_adapter *next_started;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct verbs_pool *pool;

    struct map channels; /* by the number of their queue pair */
    struct verbs_channel *recent;
    uint32_t recent_number; /* 0, which no reliable pair has, if there is none */

    struct ibv_recv_wr *spent; /* a chain of receives to be posted again */
    unsigned until_batch;      /* so many more make it long enough */
    struct list send_buffers;
    unsigned signals;
    unsigned rings_taken; /* a bit each */
    uint32_t inline_max;  /* the most that the device has not refused */

    struct ibv_comp_channel *doorbell;
    bool armed;
    uv_poll_t *doorbell_watcher;
    uv_poll_t *event_watcher;

    struct verbs_receive receives[VERBS_RECEIVES];
    struct verbs_send_buffer sends[VERBS_SEND_BUFFERS];
};

/* A chain of the adapters that have queues to poll. */
extern struct verbs_adapter *verbs_started;

/* Is given each asynchronous event, from the loop. */
typedef void verbs_event_handler(struct verbs_adapter *adapter,
                                 const struct ibv_async_event *event);

bool verbs_adapter_suits(const struct ibv_device_attr *device);

/* Takes over the context, and makes nothing yet. */
struct verbs_adapter *verbs_adapter_create(struct ibv_context *context);

/* Makes the queues and the pool, unless they exist. Returns false, and appends why, on failure. */
bool verbs_adapter_start(struct verbs_adapter *adapter, verbs_event_handler *handler,
                         struct buffer *reason);

/* For one that has not been started. Any other lasts as long as the process. */
void verbs_adapter_destroy(struct verbs_adapter *adapter);

/* Posts the spent receives. Returns 0 or a negative errno. */
int verbs_adapter_replenish(struct verbs_adapter *adapter);

/* Has the next completion wake the loop. Returns false if it cannot. */
bool verbs_adapter_arm(struct verbs_adapter *adapter);

/* Appends that an action failed with an errno, and the limit on locked memory if that may be why.
 */
void verbs_adapter_explain(const struct verbs_adapter *adapter, const char *action, int error,
                           struct buffer *reason);
