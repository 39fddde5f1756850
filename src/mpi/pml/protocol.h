/* The frames that the PML sends. Private to pml/.
 *
 * A message travels in one of four ways:
 *
 *     EAGER                   it fits one frame
 *     PUSH, MORE...           it fits a few
 *     RTS -> CTS -> the data  by rendezvous: as a stream of DATA frames, or as a bulk transfer
 *     RTS -> FIN              the RTS has an offer, and the receiver pulls the data
 *
 * The first two spend credit, which the receiver returns once it has let go of the bytes. A sender
 * with too little sends an RTS instead, so a receiver never has to stop reading.
 *
 * The first release knows no kind after CREDIT, and no flags. With such a peer, streams go one at a
 * time in MORE frames. */
#pragma once

#include "base/copy.h"
#include "mpi/btl/btl.h"

/* After those of btl.h. The payload is struct terms, except in MORE and DATA. */
enum {
    FRAME_PUSH = FRAME_EAGER + 1,
    FRAME_MORE, /* the next bytes of a push, or else of the oldest stream */
    FRAME_RTS,
    FRAME_CTS,       /* the length is how much the receiver will take */
    FRAME_REFUSE,    /* the RTS will never be matched */
    FRAME_CREDIT,    /* the length is credit, and the ticket is room for that many more RTSs */
    FRAME_DATA,      /* the next bytes of the stream whose ticket is in the tag */
    FRAME_ACK,       /* that length of DATA has been read */
    FRAME_CANCEL,    /* asks that the RTS be dropped. If it is too late, a CTS or FIN answers */
    FRAME_CANCELLED, /* it has been */
    FRAME_STALLED,   /* the flags say what the sender lacks. The next CREDIT is the answer */
    FRAME_QUERY,     /* these two look for a deadlock, and the length names the search */
    FRAME_REPLY,
    FRAME_FIN, /* the data of the RTS has been pulled */
};

struct terms {
    uint64_t length;
    uint32_t ticket; /* names an RTS */
    uint32_t bulk;   /* whether this side can, or in a CTS both will, use a bulk transfer */
    uint64_t flags;
};

/* The payload of an RTS, which ends after its terms if there is no offer. */
struct announcement {
    struct terms terms;
    struct offer offer;
};

enum {
    RTS_BUFFERABLE = 1,  /* the receiver may fetch the data before it has a receive */
    CTS_BUFFERED = 1,    /* it is doing so */
    CREDIT_EXTENDED = 1, /* this is more than was owed */
    LACKS_CREDIT = 1,
    LACKS_RTS_ROOM = 2,
};

enum {
    /* Each message costs this much credit beyond its length. */
    CREDIT_OVERHEAD = 64,
    /* What one sender can always have a receiver hold. It starts with a batch more, since up to a
     * batch may be owed to it. */
    CREDIT_ALLOWANCE = 1 << 20,
    CREDIT_BATCH = CREDIT_ALLOWANCE / 4,
    CREDIT_INITIAL = CREDIT_ALLOWANCE + CREDIT_BATCH,

    /* Programs rely on a standard send not waiting for its receive up to the eager limit of other
     * MPIs, which is at most this. */
    BUFFERABLE_MAX = 128 << 10,

    /* How many RTSs may be unanswered before the receiver has to make room. */
    RTS_ROOM = 16384,

    /* How much DATA may be unacknowledged, which is the most that another frame waits behind. */
    STREAM_AHEAD_MAX = 512 << 10,
    STREAM_ACK_BATCH = STREAM_AHEAD_MAX / 4,
};

static inline int64_t credit_cost(size_t length)
{
    return (int64_t)length + CREDIT_OVERHEAD;
}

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

static inline struct announcement announcement_of(const struct frame *frame, const void *payload)
{
    struct announcement announcement = {0};
    copy_bytes(&announcement, payload, min_size(frame->size, sizeof announcement));
    return announcement;
}
