/* The contract of a byte transfer layer. A BTL joins two processes by one reliable channel, which
 * carries frames in order, and bulk transfers beside them. It knows nothing of MPI's rules.
 *
 * No function blocks. All are called with the library's lock held, and none from inside one of the
 * channel's own functions, except that deliver may call send, send_bulk and receive_bulk. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/settings.h"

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

/* One end of a bulk transfer. The nth send_bulk on a channel fills the nth receive_bulk at the
 * other end, and has the same size, which is never 0. The receiver always comes first: it follows
 * receive_bulk with a frame, and only that frame makes the sender call send_bulk. */
struct bulk {
    char *data;
    size_t size;
    /* Called once the memory is free again. That may be before send_bulk returns. */
    void (*done)(struct bulk *bulk);

    /* The BTL's own. */
    struct list link;
    size_t moved;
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
};

/* A BTL embeds this in its own channel. */
struct channel {
    /* Set by create, or at the latest before ready. */
    const struct btl *btl;
    uint32_t frame_max; /* the largest payload of a frame: 4 KiB or more */
    uint32_t eager_max; /* up to this size, frames beat a bulk transfer. It may rise */

    /* Set by arm, if the BTL reads the socket: room there should wake the loop too. */
    bool wants_writable;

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
    BTL_SLEEP_FOR_EVER = INT32_MAX
};

enum {
    BTL_TAKE_EMPTY = -1,
    BTL_TAKE_OTHER = -2,
};

typedef long btl_take(struct channel *channel, uint64_t context, uint64_t label, void *buffer,
                      size_t room);

struct btl {
    /* Whether frames travel on the socket. If not, the link layer reads and discards what comes
     * there, and takes it as the doorbell of an armed channel. */
    bool reads_socket;

    /* Returns NULL, and appends why to reason, if this process cannot use the BTL. The first call
     * opens any hardware. begin and hear then hold a conversation, through events. */
    struct channel *(*create)(struct buffer *reason);
    void (*begin)(struct channel *channel);
    void (*hear)(struct channel *channel, struct reader note, int descriptor); /* and closes it */

    /* Takes a copy of a frame and its payload, and sends it with no further call; or returns false,
     * for "full". The next send then offers the same frame again, or, unless the BTL reads the
     * socket, a goodbye. */
    bool (*send)(struct channel *channel, const struct frame *frame, const void *payload);
    void (*send_bulk)(struct channel *channel, struct bulk *bulk);
    void (*receive_bulk)(struct channel *channel, struct bulk *bulk);

    /* Delivers what has arrived and advances transfers. Returns whether anything happened. Once the
     * other process has closed a flushed channel, polling until false delivers all that it sent. */
    bool (*poll)(struct channel *channel);

    /* A short cut past poll and deliver, or NULL. If the next frame is of kind FRAME_EAGER, has
     * that context and label and no more than room bytes, it copies the payload out and returns its
     * size. Otherwise it takes nothing, and returns BTL_TAKE_EMPTY, or BTL_TAKE_OTHER if poll has
     * work. */
    btl_take *take;

    /* Asks for the loop to be woken when poll would find work, or, with want_room, when send might
     * succeed. The channel is polled again shortly after, so arming need not be atomic. Returns the
     * most milliseconds for which the channel may go unpolled. */
    int (*arm)(struct channel *channel, bool want_room);
    void (*disarm)(struct channel *channel);

    /* Whether all that was sent would survive this process's exit. */
    bool (*flushed)(struct channel *channel);

    /* Appends what carries the bytes: the BTL's name, then any " key=value" words. */
    void (*describe)(struct channel *channel, struct buffer *text);

    /* Frees the channel at any stage. Unfinished bulk transfers are dropped without a call. */
    void (*destroy)(struct channel *channel);

    /* For a BTL whose channels share one queue; otherwise NULL. While it has a channel, poll_shared
     * is called on every turn of the progress engine, and arm_shared before each sleep. They stand
     * in for poll and arm, which are then called only for channels recently used. The BTL watches
     * its own descriptor in rte_loop. */
    bool (*poll_shared)(void);
    int (*arm_shared)(void);

    /* Releases what channels shared, when MPI is finalized and all are destroyed; or NULL. */
    void (*close)(void);
};

extern const struct btl btl_self; /* a process's channel to itself, which needs no setting up */
extern const struct btl btl_shm;
extern const struct btl btl_verbs;
extern const struct btl btl_tcp;

/* Whether this host has an RDMA adapter with an active port. It reads only sysfs. */
bool btl_verbs_present(void);
