/* The frames between an origin and a target that it cannot reach directly. A frame's context is
 * the window's, its source is the sender's rank there, and its tag is given below. */
#pragma once

#include "mpi/btl/rma.h"
#include "mpi/comm/comm.h"
#include "mpi/osc/access.h"
#include "mpi/pml/frames.h"

enum window_frame {
    /* To a target. */
    WINDOW_BATCH = FRAME_LAYER_FIRST, /* records; the tag has the BATCH_ flags */
    WINDOW_LOCK,                      /* the tag says whether it is exclusive */
    WINDOW_ASK_KEY,                   /* the tag says whether it is for atomics too */

    /* To an origin. */
    WINDOW_DATA,    /* the next bytes that were fetched; the tag says whether it also confirms */
    WINDOW_REFUSAL, /* u64 bytes that will not be fetched, and a string; the tag is the class */
    WINDOW_LANDED,  /* a put's message is in the window; the tag is the message's */
    WINDOW_GRANT,   /* the tag is a class, and unless that is MPI_SUCCESS there is a string */
    WINDOW_KEY,     /* a struct window_key */

    /* Between the two ends of a post and a start. */
    WINDOW_POSTED,
    WINDOW_COMPLETED,
    WINDOW_FRAME_END,
};

/* What follows a batch's records. */
enum {
    BATCH_CONFIRM = 1 << 0, /* say that all so far is done */
    BATCH_UNLOCK = 1 << 1,
};

enum {
    RECORD_GIVES = 1 << 0,
    RECORD_FETCHES = 1 << 1,
    /* The data is all of the reach, and travels as a message in the window's context. */
    RECORD_BY_MESSAGE = 1 << 2,
    RECORD_ALIGNMENT = 8,
};

/* An access, or a part of one. Each part has the whole reach, so that none is done if any is
 * outside the window. */
struct record {
    uint8_t flags;
    uint8_t op; /* these two are the standard ABI's handles, or 0 for a put or a get */
    uint16_t element;
    union {
        uint32_t series_count; /* how many follow */
        int32_t message_tag;
    };
    struct reach reach;
};

/* Runs of one size, evenly spaced. What is given for them follows, padded to RECORD_ALIGNMENT. */
struct series {
    int64_t offset; /* from the displacement */
    int64_t stride;
    uint32_t size;
    uint32_t count;
};

struct window_key {
    struct dimensions dimensions;
    struct rma_key key;
    uint8_t misalignment; /* of the window's base, from 8 bytes */
    uint8_t for_atomics;
    uint8_t unused[2];
};

static inline size_t record_padded(size_t size)
{
    return (size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
}

/* The bytes that are given for each byte at the target. */
static inline size_t record_scale(const struct record *record)
{
    if (!(record->flags & RECORD_GIVES))
        return 0;
    return record->op == handle_to_int(MPI_OP_NULL) ? 2 : 1;
}

static inline void window_send(const struct comm *comm, struct peer *peer, enum window_frame kind,
                               int tag, const void *payload, size_t size)
{
    struct frame frame = {.size = (uint32_t)size, .kind = kind, .context = comm->context->id};
    frame.source = comm->rank;
    frame.tag = tag;
    frames_send(peer, &frame, payload);
}
