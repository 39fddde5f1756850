/* What the two sides of a partitioned transfer share. Private to part/.
 *
 * A send and its receive have a context of their own, which each side works out from the tag and
 * the order of its init calls, so they match with no message. Each run of partitions that becomes
 * ready leaves at once as a *piece*: a message with a label, and the data in that message or the
 * next. The PML keeps them in order, and holds back a sender that is rounds ahead. */
#pragma once

#include "mpi/datatype/datatype.h"
#include "mpi/request/operation.h"

enum {
    LABEL_VERSION = 1,
    LABEL_DATA_MAX = 1024, /* more than this has a message to itself, which need not be copied */
};

/* It counts in the sender's partitions. */
struct label {
    uint32_t version;
    uint32_t partitions;
    uint64_t partition_size; /* packed */
    uint32_t first;
    uint32_t count;
};

/* The start of either side's state. */
struct partitioned {
    struct operation *operation;
    struct context *context;
    int rank;
    int tag;
    struct span whole;
    int partitions;
    size_t partition_size; /* packed */

    /* Of the round, which is what one MPI_Start begins. */
    size_t unfinished; /* its messages, and one more until the last of them has been started */
    struct status status;
    char *cause; /* of status.error, which is the first */
};

/* Checks what the table cannot, and describes the buffer. whole->count is at first a partition's.
 */
int partitioned_check_buffer(struct span *whole, int partitions);

/* Makes the operation, whose state is the side. That is from malloc, and has its rank, tag, whole
 * and partitions. */
MPI_Request partitioned_open(struct partitioned *side, const struct operation_kind *kind,
                             struct comm *comm, bool sending);

/* These two serve as operation_kind's cancel and release. */
int partitioned_cancel(struct operation *operation);
int partitioned_release(struct operation *operation);

void partitioned_begin_round(struct partitioned *side, struct status status);

/* Keeps an error that has just been described, for the end of the round. It may be MPI_SUCCESS. */
void partitioned_note(struct partitioned *side, int error);

/* Takes one from unfinished, and with the last ends the round. */
void partitioned_finish_one(struct partitioned *side);

/* Calls done when a request that has been started is: perhaps now. */
void partitioned_follow(struct request *request, void (*done)(struct request *request));

/* Finds the side that a handle names. Its communicator gets any error that is given to
 * partitioned_blame. */
int partitioned_find(MPI_Request handle, const struct operation_kind *kind, const char *maker,
                     struct partitioned **side);
int partitioned_blame(const struct partitioned *side, int error);

int partitioned_check_index(const struct partitioned *side, const char *name, int partition);

/* Gives the span of some packed bytes of the buffer, if they begin and end where a span can. */
bool partitioned_span(const struct partitioned *side, size_t offset, size_t size,
                      struct span *span);
