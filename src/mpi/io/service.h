/* What rank 0 does for the ranks of a file, itself among them: it reads and writes for those that
 * are far, deals out the shared pointer, and keeps the locks of atomic mode. The engine serves, so
 * rank 0 may be computing.
 *
 * A rank sends an *order*, which names a tag for the messages that follow it. Rank 0 replies under
 * the next tag. */
#pragma once

#include "mpi/io/errand.h"

enum order_kind {
    ORDER_WRITE,          /* first pieces and second bytes follow */
    ORDER_READ,           /* the same, but the bytes follow the reply, which says how many */
    ORDER_SIZE,           /* the reply is the file's */
    ORDER_CLAIM,          /* second etypes in epoch first; the reply is the sum of earlier claims */
    ORDER_LOCK_SHARED,    /* the offsets from first to second, until an empty message follows */
    ORDER_LOCK_EXCLUSIVE, /* the same */
};

struct order {
    int32_t kind;
    int32_t tag;
    int64_t first;
    int64_t second;
};

struct reply {
    int64_t value;
    int32_t error;
    char cause[MPI_MAX_ERROR_STRING]; /* it is sent only with an error */
};

/* An order and its reply, which must stay in place until the errand's next step. */
struct query {
    struct order order;
    struct reply reply;
};

/* Begins serving, on rank 0, until the file's errands stop. */
void service_start(struct file *file);

/* These are for steps. The step after service_ask or service_move takes the reply's value from
 * service_answer, which notes any error. */
void service_ask(struct errand *errand, struct query *query, enum order_kind kind, int64_t first,
                 int64_t second);
void service_move(struct errand *errand, struct query *query, bool writing,
                  const struct places *places, struct span bytes);
int64_t service_answer(struct errand *errand, const struct query *query);
void service_unlock(struct errand *errand, const struct query *lock);

/* These two block. */
int service_size(struct file *file, int64_t *size);
int service_shared_pointer(struct file *file, int64_t *position);
