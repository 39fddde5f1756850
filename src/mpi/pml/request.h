/* One operation in flight. The caller owns the memory, which need not be initialised, and keeps it
 * in place until done is true. The request may then be reused. */
#pragma once

#include "mpi/btl/btl.h"
#include "mpi/datatype/layout.h"
#include "mpi/pml/context.h"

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

    /* The PML's own. */
    uint8_t stage;
    uint8_t mode;
    int rank;
    int tag;
    uint32_t ticket;
    struct list link;
    struct context *context;
    struct layout *layout; /* NULL if the data is one run */
    char *data;
    size_t size;
    size_t moved;
    size_t length;
    uint64_t order;
    struct bulk bulk;
};

/* For operations that are not the PML's, such as collectives: start makes a request pending with
 * an empty status, and finish makes it done. If error is a class, failure_text() is its cause. */
void request_start(struct request *request);
void request_finish(struct request *request, int error);

/* Returns the class of a request that is done, having described any error with failure(). */
int request_result(const struct request *request);

/* Waits until the request is done, and returns request_result. */
int request_wait(struct request *request);
