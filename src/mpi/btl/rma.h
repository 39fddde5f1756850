/* The optional part of a BTL's contract: access to a peer's memory in which the peer takes no part.
 * Where a channel lacks an operation, or memory cannot be exposed, frames must stand in.
 *
 * All of it needs an open channel, and follows the rules in btl.h. Operations under way at the same
 * time take effect in any order, and in none with frames. One that is done comes before whatever is
 * then started or sent on its channel; only that tells the other process to look. */
#pragma once

#include "mpi/btl/btl.h"

/* What this end of a channel can do to the other. Peers rely on the values. */
enum {
    RMA_CAN_PUT = 1 << 0,
    RMA_CAN_GET = 1 << 1,
    /* Fetch-and-add and compare-and-swap, atomic among those that come through one adapter. */
    RMA_CAN_UPDATE = 1 << 2,
    /* They are also atomic with the other host's processors and its other adapters. */
    RMA_UPDATES_ARE_GLOBAL = 1 << 3,
};

/* Names exposed memory. It is sent to the peer as it is. */
struct rma_key {
    uint8_t bytes[12];
};

struct rma_exposure;

enum rma_kind {
    RMA_PUT,
    RMA_GET,
    RMA_FETCH_ADD,
    RMA_COMPARE_SWAP,
};

/* It stays in place, like its data, until it is done. */
struct rma_operation {
    enum rma_kind kind;
    struct rma_key key;
    uint64_t offset; /* into the exposed range. An access outside it breaks the channel */
    void *data;
    size_t size; /* never 0 */

    /* An update has size 8, is aligned so at the other end, and leaves the old value in data. */
    uint64_t operand;  /* what is added, or swapped in */
    uint64_t expected; /* for compare-and-swap */

    /* Called from a poll, and may start and send. If the channel ends first, it is not called. */
    void (*done)(struct rma_operation *operation);

    /* The BTL's own. */
    struct list link;
    uint64_t number;
    void *state[2];
};

struct rma {
    unsigned (*abilities)(struct channel *channel);

    /* Opens a range of writable memory, which is not empty, to the channel's peer. Returns NULL if
     * it cannot. Exposing one range to many peers takes no more memory than to one. */
    struct rma_exposure *(*expose)(struct channel *channel, void *base, size_t size,
                                   struct rma_key *key);

    /* Must come before the memory is freed, and after the peer's last access. The channel may be
     * gone by then. */
    void (*withdraw)(struct rma_exposure *exposure);

    /* Starts an operation of which the channel is able; or does nothing and returns false, for
     * "full". Of a put or a get it may take only the first part, and then lowers its size. */
    bool (*start)(struct channel *channel, struct rma_operation *operation);
};

static inline unsigned rma_abilities(struct channel *channel)
{
    return channel->btl->rma ? channel->btl->rma->abilities(channel) : 0;
}
