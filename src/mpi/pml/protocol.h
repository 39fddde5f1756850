/* The frames that the PML sends. Private to pml/.
 *
 * A message travels in one of three ways:
 *
 *     EAGER                   it fits one frame
 *     PUSH, MORE...           it fits a few
 *     RTS -> CTS -> the data  by rendezvous: in MORE frames, or as a bulk transfer
 *
 * The first two spend credit, which the receiver returns once it has let go of the bytes. A sender
 * with too little sends an RTS instead, so a receiver never has to stop reading. */
#pragma once

#include "base/copy.h"
#include "mpi/btl/btl.h"

/* After those of btl.h. */
enum {
    FRAME_PUSH = FRAME_EAGER + 1, /* struct terms */
    FRAME_MORE,   /* the next bytes of a push, or else of the oldest CTS that is not bulk */
    FRAME_RTS,    /* struct terms */
    FRAME_CTS,    /* struct terms, whose length is how much the receiver will take */
    FRAME_REFUSE, /* struct terms: the RTS will never be received */
    FRAME_CREDIT, /* struct terms, whose length is the credit returned */
};

struct terms {
    uint64_t length;
    uint32_t ticket; /* names an RTS */
    uint32_t bulk;   /* whether this side can, or in a CTS both will, use a bulk transfer */
};

enum {
    /* What one sender may have a receiver hold, each message counting its overhead too. */
    CREDIT_LIMIT = 1 << 20,
    CREDIT_OVERHEAD = 64,
    CREDIT_BATCH = CREDIT_LIMIT / 4,
};

static inline uint64_t label_of(int source, int tag)
{
    return (uint64_t)tag << 32 | (uint32_t)source;
}

/* Terms that are too short end in zeros, and bytes after them are ignored. */
static inline struct terms terms_of(const struct frame *frame, const void *payload)
{
    struct terms terms = {0};
    copy_bytes(&terms, payload, min_size(frame->size, sizeof terms));
    return terms;
}
