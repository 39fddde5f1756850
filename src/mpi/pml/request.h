/* One operation in flight. The caller owns the memory, which need not be initialised, and keeps it
 * in place until done is true. The request may then be reused. */
#pragma once

#include "mpi/btl/btl.h"
#include "mpi/datatype/layout.h"
#include "mpi/pml/context.h"
#include "mpi/pml/queue.h"
#include "mpi/progress/progress.h"

struct status {
    int source;
    int tag;
    int error; /* a class; request_result describes it */
    bool cancelled;
    size_t size; /* packed bytes */
};

struct request {
    bool done;
    struct status status;

    /* Starting clears it. If set afterwards, while done is false, it is called when done turns
     * true, and may free the request. It runs inside the progress engine, so it must not start or
     * wait for anything: that is what progress_defer is for. */
    void (*on_done)(struct request *request);

    /* Starting a send or receive makes it negative. If set afterwards, while done is false, it
     * replaces the tag should the link then open with peer->first_release. */
    int first_release_tag;

    /* The PML's own. */
    uint8_t stage;
    bool sending;
    bool synchronous;
    bool bufferable;
    uint8_t offering;
    int rank;
    int tag;
    uint32_t ticket; /* of its RTS, or, once it has failed, of the failure's text */
    struct queue_item item;
    struct context *context;
    struct layout *layout; /* NULL if the data is one run */
    char *data;
    size_t size;   /* of the caller's data, packed */
    size_t length; /* of what travels */
    size_t moved;
    uint64_t order;
    struct bulk bulk;
    struct flow *flow; /* of a receive that pulls */
};

/* For operations that are not the PML's, such as collectives: start makes a request pending with
 * an empty status, and finish makes it done. If error is a class, failure_text() is its cause. */
void request_start(struct request *request);

SLOW_PATH void request_keep_failure(struct request *request);
SLOW_PATH void request_recall_failure(const struct request *request);

/* Counts them, so that a rank can tell whether it is getting anywhere. */
extern uint64_t requests_finished;

static inline void request_finish(struct request *request, int error)
{
    requests_finished++;
    request->status.error = error;
    if (unlikely(error))
        request_keep_failure(request);
    request->done = true;
    progress_announce_to(request);
    if (request->on_done)
        request->on_done(request);
}

/* Returns the class of a request that is done, having described any error with failure(). */
static inline int request_result(const struct request *request)
{
    if (unlikely(request->status.error))
        request_recall_failure(request);
    return request->status.error;
}

/* Whether this is a receive that only processes that have left could match. It stays pending,
 * because the user may yet cancel it, until request_wait fails it. */
bool request_is_unmatchable(const struct request *request);

/* Waits until the request is done, and returns request_result. */
int request_wait(struct request *request);
