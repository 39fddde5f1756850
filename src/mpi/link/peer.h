/* Another process, and the state of this one's link with it. A link is made on first use, and
 * lasts until either process leaves. */
#pragma once

#include "mpi/btl/btl.h"
#include "mpi/link/card.h"
#include "mpi/progress/progress.h"

enum peer_state {
    PEER_IDLE,
    PEER_DIALLING,
    PEER_SETTING_UP, /* the two are agreeing on a BTL */
    PEER_OPEN,
    PEER_BROKEN, /* its daemon is being asked why */
    PEER_GONE,
};

enum channel_end {
    END_NONE,
    END_GOODBYE,
    END_OF_FILE,
    END_BROKEN,
};

struct peer {
    struct channel *channel; /* NULL unless it is open */
    struct flow *flow;       /* the PML's, which frees it */
    bool blocked;            /* the PML has frames that wait for room */
    struct poller backlog;

    struct name name;
    uint32_t node;
    char *host;         /* NULL until it is known */
    bool first_release; /* false until a handshake shows it, which is before any frame passes */
    int references;
    enum peer_state state;
    struct list link; /* among the watched peers if idle, and otherwise the linked ones */

    bool wanted; /* this process needs the link, and has not merely been dialled */
    uint8_t retries;
    struct card *card; /* kept only until the link is open */

    /* A link goes through phases, each of which has its own of these. */
    void (*end_phase)(struct peer *peer);
    struct approach *approach;
    struct setup *setup;
    struct wire *wire;
    struct inquiry *inquiry;

    /* The channel's end, which a task deals with once no BTL function is running. */
    struct task ending;
    enum channel_end end;
    bool bidden_goodbye; /* nothing more may be sent */

    bool failed; /* the launcher has said so, and however its link ends, that is a death */

    /* Once it is gone: */
    bool died;         /* it did not leave in good order */
    bool may_be_alive; /* nobody could say whether it has exited or is cut off */
    char *fate;        /* completes a sentence that begins with its name: "has finalized" */
};

/* The PML fills this in before link_open. */
struct peer_listener {
    void (*deliver)(struct channel *channel, const struct frame *frame, const void *payload);
    bool (*resume)(struct peer *peer);  /* tries a blocked peer again, and says if anything left */
    void (*changed)(struct peer *peer); /* its channel came or went. It must call no BTL */
    void (*freed)(struct peer *peer);
};

extern struct peer_listener peer_listener;

/* Counts peers that have gone, so that a conclusion drawn about them can be cached. */
extern uint64_t peer_departures;

/* The peers that have a link, or are getting one. */
extern struct list peers_linked;

/* These two give the caller a reference. They return NULL for a rank that this job lacks. */
struct peer *peer_find(struct name name);
struct peer *peer_import(const struct card *card);

static inline struct peer *peer_hold(struct peer *peer)
{
    peer->references++;
    return peer;
}

void peer_release(struct peer *peer);

bool peer_is_foreign(const struct peer *peer);

/* Appends "rank 3 on node2", with "of another job" where that is so. */
void peer_describe(const struct peer *peer, struct buffer *text);

/* Describes the fate of a peer that has gone, and returns MPI_ERR_PROC_ABORTED. */
int peer_failure(const struct peer *peer);

void peer_set_host(struct peer *peer, const char *host);

/* Ends the present phase, which releases what it holds. The function will end the next one. */
void peer_begin_phase(struct peer *peer, void (*end_phase)(struct peer *peer));

/* Changes the state, and tells the PML. A peer that is neither idle nor gone holds a reference to
 * itself. */
void peer_enter(struct peer *peer, enum peer_state state);

/* Ends the present phase and the link. The text becomes the peer's fate. */
void peer_depart(struct peer *peer, bool died, const char *format, ...) PRINTF_LIKE(3, 4);

/* Says that a frame is expected from the peer. */
static inline void peer_touch(struct peer *peer)
{
    if (likely(peer->channel))
        poller_touch(peer->channel->poller);
}

/* While a peer is blocked, each turn resumes it. */
static inline void peer_set_blocked(struct peer *peer, bool blocked)
{
    if (blocked && !peer->blocked)
        poller_touch(&peer->backlog);
    peer->blocked = blocked;
}
