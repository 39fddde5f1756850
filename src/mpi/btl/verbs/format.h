/* What the two ends of a verbs channel agree on. Peers of any release rely on all of it.
 *
 * Every frame is numbered, whether it goes by SEND to the shared receive queue or by RDMA write to
 * a ring, and says how many its sender has received. That returns credit, and frees ring slots. */
#pragma once

#include "mpi/btl/btl.h"

enum {
    VERBS_FRAME_MAX = 8192,
    VERBS_EAGER_MAX = 4 * VERBS_FRAME_MAX,
    VERBS_SLOTS = 128,               /* in a ring */
    VERBS_CREDITS = VERBS_SLOTS - 1, /* a frame counts as received while its slot is being read */
    VERBS_SLOT_SIZE = 192,
    VERBS_SCRATCH_SIZE = 4096, /* the largest MTU */
    VERBS_PIECES = 8,          /* of bulk transfers, that may be asked for at once */
};

/* A frame's spare bytes hold these, modulo 256. */
enum {
    VERBS_SPARE_NUMBER,
    VERBS_SPARE_RECEIVED,
};

/* These frames always go by SEND. Only DATA and those of rails have a payload or wait for credit.
 * Where memory is named, context is its address, source its key and tag its size. */
enum {
    VERBS_CREDIT = FRAME_BTL_FIRST,
    VERBS_SINK,         /* write the next piece of bulk here; or, to address 0, send it as DATA */
    VERBS_DATA,         /* part of a piece */
    VERBS_RING_OPEN,    /* write small frames here */
    VERBS_RING_CLOSE,   /* please stop */
    VERBS_RING_STOPPED, /* no write follows */
    VERBS_WRITTEN,      /* the oldest sink is full. With relaxed ordering, only a SEND can say so */
    VERBS_RAIL_NOTE,    /* a note of setup.h, for the next rail; or, if empty, there is no more */
    VERBS_RAIL_JOIN,    /* the next rail shares large transfers from the context-th on */
};

/* What an end of a channel understands. Each includes those before. */
enum {
    VERBS_REVISION_FIRST, /* it hears of a full sink by immediate data, which is the size */
    VERBS_REVISION_PULLS, /* it hears WRITTEN, and takes up offers */
    VERBS_REVISION_RAILS, /* it makes further rails */
};

/* A large transfer is cut into a part for each rail that shares it, or as many as have the least
 * size. All but the last are the same number of units. */
enum {
    VERBS_RAILS_MAX = 8,
    VERBS_PART_UNIT = 4096,
    VERBS_PART_MIN = 128 << 10,
    VERBS_STRIPED_MIN = 2 * VERBS_PART_MIN, /* what makes a transfer large */
};

/* Memory at the other end. */
struct verbs_target {
    uint64_t address;
    uint32_t key;
    uint32_t size;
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

static inline struct verbs_target verbs_target_of(const struct frame *frame)
{
    return (struct verbs_target){frame->context, (uint32_t)frame->source, (uint32_t)frame->tag};
}
