/* What an origin has under way: each a reply that it awaits, a message, or an adapter's operation.
 * They are numbered, so a flush waits only for what came before it, whatever other threads add. */
#pragma once

#include "mpi/btl/rma.h"
#include "mpi/pml/request.h"

/* The first failure among some accesses, until someone asks. A zeroed one has none. */
struct verdict {
    int error;
    char *text;
};

/* Keeps an error that failure_text() describes, unless it has one. */
void verdict_note(struct verdict *verdict, int error);

/* Returns the error, having described it again, and forgets it. */
int verdict_take(struct verdict *verdict);

/* The parts of an access that has a request. Its maker counts as one, until tally_release. */
struct tally;

/* Starts the request, which finishes with the last part. */
struct tally *tally_create(struct request *request);
void tally_release(struct tally *tally, int error);

/* All of one window's. */
struct pendings {
    struct list all;
    uint64_t last_number;
    struct verdict verdict; /* of the accesses that have no request */
};

enum pending_kind {
    PENDING_FETCH,        /* data, in frames */
    PENDING_CONFIRMATION, /* of a batch */
    PENDING_LANDING,      /* of a put's message */
    PENDING_MESSAGE,
    PENDING_RDMA,
};

struct pending {
    enum pending_kind kind;
    uint64_t number;
    struct pendings *pendings;
    struct tally *tally; /* or NULL */
    struct list in_window;
    struct list in_target;

    union {
        struct {
            struct span span; /* its layout is held */
            size_t offset;    /* of the next packed byte, */
            size_t end;       /* and of the one after the last */
        } fetch;
        int landing_tag;
        struct request message;
        struct {
            struct rma_operation operation;
            uint64_t old; /* where an atomic leaves it, */
            void *result; /* and where it is wanted */
        } rdma;
    };
};

/* Appends a new one to one of a target's lists. The caller fills in the union. */
struct pending *pending_add(struct pendings *pendings, struct list *list, enum pending_kind kind,
                            struct tally *tally);

/* Notes an error that failure_text() describes, with its request if it has one. */
void pending_fail(struct pending *pending, int error);

/* Does that if there is an error, and frees it. */
void pending_finish(struct pending *pending, int error);

/* The oldest in a target's list, or NULL. */
static inline struct pending *pending_first(const struct list *list)
{
    return list_empty(list) ? NULL : list_first(list, struct pending, in_target);
}

/* These wait for what is now in a target's list, and for all of a window's. */
void pendings_await_list(const struct pendings *pendings, const struct list *list);
void pendings_await_all(const struct pendings *pendings);
