/* The contract of a byte transfer layer. A BTL joins two processes by one reliable channel, which
 * carries frames in order, and bulk transfers beside them. It knows nothing of MPI's rules.
 *
 * A BTL moves when the engine polls it, so it has pollers (progress/engine.h): one for a channel,
 * one for a queue that channels share, or both. Once armed, they wake the loop for whatever
 * arrives, and for room after a send has said "full".
 *
 * No function blocks. All are called with the library's lock held, and none from inside one of the
 * channel's own functions, except that deliver may call those that send and receive, from send to
 * pull, and that the done of a pull may call send. */
#pragma once

#include "base/buffer.h"
#include "base/settings.h"
#include "mpi/progress/engine.h"

#include <stdint.h>

/* Precedes each payload. A BTL reads size, may use spare, and carries the rest. */
struct frame {
    uint32_t size;
    uint8_t kind;
    uint8_t spare[2];
    bool continued; /* the next frame will be offered at once, so this one may wait for it */
    uint64_t context;
    union {
        struct {
            int32_t source;
            int32_t tag;
        };
        uint64_t label; /* the two, for comparing at once */
    };
};

enum {
    /* The last frame on a channel; it has no payload. A BTL keeps room for it, so that leaving
     * never waits for a peer that has stopped calling MPI. */
    FRAME_GOODBYE = 0,
    /* A whole message. */
    FRAME_EAGER = 1,
    /* Kinds from here up are for a BTL's own use, and are not delivered. */
    FRAME_BTL_FIRST = 128,
};

enum {
    FRAME_MAX_LEAST = 4096
};

/* How a receiver can read a sender's data. Only the BTL looks inside; it travels as it is. */
struct offer {
    uint64_t address; /* never 0 */
    uint64_t key;
};

/* One end of a bulk transfer. The nth send_bulk on a channel fills the nth receive_bulk at the
 * other end, and has the same size, which is never 0. The receiver always comes first: it follows
 * receive_bulk with a frame, and only that frame makes the sender call send_bulk.
 *
 * Or else the sender comes first, with an offer, and the receiver pulls. Those keep no order. */
struct bulk {
    char *data;
    size_t size;
    /* Called once the memory is free again. That may be before send_bulk returns. */
    void (*done)(struct bulk *bulk);
    struct offer offer;

    /* The BTL's own. */
    struct list link;
    size_t moved;
    uint64_t number;
    void *state;
};

struct channel;

/* How a channel calls up. */
struct channel_events {
    /* Setting up: sends a note of at most 4 KiB to the other end's hear, with a descriptor unless
     * that is -1. The descriptor stays the caller's. */
    void (*tell)(struct channel *channel, const struct buffer *note, int descriptor);
    /* Setting up ends, on each side, with one of these two. If either side declines, both channels
     * are destroyed and the next BTL is tried. Frames may be delivered once ready has been said. */
    void (*ready)(struct channel *channel);
    void (*decline)(struct channel *channel, const char *reason);

    /* A frame has arrived. Both pointers are good only until it returns. */
    void (*deliver)(struct channel *channel, const struct frame *frame, const void *payload);
    /* The channel carries no more. The reason is NULL for a plain end of file. It is destroyed
     * later, never from inside this call, and until then its send says "full". */
    void (*broken)(struct channel *channel, const char *reason);

    /* Once it is open: sets the UV_READABLE and UV_WRITABLE conditions of the socket for which
     * stirred is called. At first it is watched for reading. */
    void (*watch)(struct channel *channel, int conditions);
};

/* A BTL embeds this in its own channel. */
struct channel {
    /* Set by create, or at the latest before ready. */
    const struct btl *btl;
    uint32_t frame_max;    /* the largest payload of a frame: FRAME_MAX_LEAST or more */
    uint32_t eager_max;    /* up to this size, frames beat a bulk transfer. It may rise */
    struct poller *poller; /* through which frames now arrive; touch it when one is expected */

    /* Set by the link layer, between create and begin. */
    const struct channel_events *events;
    void *owner;
    int socket; /* non-blocking, and the link layer's to close. It is free for the BTL's use only
                   once both sides are ready, which is before the first poll or arm, and any send
                   but a goodbye */
    bool leads; /* true on exactly one side */
    const char *peer_host;
};

enum {
    BTL_TAKE_EMPTY = -1,
    BTL_TAKE_OTHER = -2,
};

typedef long btl_take(struct channel *channel, uint64_t context, uint64_t label, void *buffer,
                      size_t room);

struct btl {
    const char *name;

    /* Returns NULL, and appends why to reason, if this process cannot use the BTL. The first call
     * opens any hardware. begin and hear then hold a conversation, through events. */
    struct channel *(*create)(struct buffer *reason);
    void (*begin)(struct channel *channel);
    void (*hear)(struct channel *channel, struct reader note, int descriptor); /* and closes it */

    /* Takes a copy of the whole frame and its payload; or takes nothing and returns false, for
     * "full". */
    bool (*send)(struct channel *channel, const struct frame *frame, const void *payload);
    void (*send_bulk)(struct channel *channel, struct bulk *bulk);
    void (*receive_bulk)(struct channel *channel, struct bulk *bulk);

    /* These three may all be NULL. Offer lets the peer read the data, and fills in bulk->offer for
     * a frame to take there; or returns false if that would not be the fastest way. The BTL hears
     * no more of it: the offer stands until it is withdrawn, which must be after the peer's pull is
     * done if there is one, or until the channel is destroyed. */
    bool (*offer)(struct channel *channel, struct bulk *bulk);
    void (*withdraw)(struct bulk *bulk);
    /* Starts to read the first size bytes of bulk->offer, and calls done from a later poll; or does
     * nothing and returns false, and the data must then come in some other way. */
    bool (*pull)(struct channel *channel, struct bulk *bulk);

    /* A short cut past poll and deliver, or NULL. If the next frame is of kind FRAME_EAGER, has
     * that context and label and no more than room bytes, it copies the payload out and returns its
     * size. Otherwise it takes nothing, and returns BTL_TAKE_EMPTY, or BTL_TAKE_OTHER if poll has
     * work. */
    btl_take *take;

    /* The socket is in a watched condition. */
    void (*stirred)(struct channel *channel);

    /* Delivers all that the other process sent before it closed its flushed channel. */
    void (*drain)(struct channel *channel);

    /* Whether all that was sent would survive this process's exit. */
    bool (*flushed)(struct channel *channel);

    /* Appends what carries the bytes: the BTL's name, then any " key=value" words. */
    void (*describe)(struct channel *channel, struct buffer *text);

    /* Frees the channel at any stage. Unfinished bulk transfers are dropped without a call. */
    void (*destroy)(struct channel *channel);

    const struct rma *rma; /* put, get and atomics (rma.h), or NULL */
};

/* For the stirred of a BTL whose socket is only a doorbell and a sign of life. It discards what has
 * come, and reports the channel broken if the socket has ended. */
void btl_answer_socket(struct channel *channel);

extern const struct btl btl_self; /* a process's channel to itself, which needs no setting up */
extern const struct btl btl_shm;
extern const struct btl btl_verbs;
extern const struct btl btl_tcp;

/* Whether this host has an RDMA adapter with an active port. It reads only sysfs. */
bool btl_verbs_present(void);
