/* The life of a queue pair: made, connected, perhaps failed, and released. */
#pragma once

#include "mpi/btl/verbs/adapter.h"
#include "mpi/btl/verbs/address.h"

enum {
    /* Room for a burst of 64, beside requests that have completed with no signal. */
    VERBS_QUEUE_DEPTH = 84,
};

enum verbs_stage {
    VERBS_SETTING_UP,
    VERBS_OPEN,
    VERBS_LEFT,    /* goodbye has been said or heard, and nothing more is sent */
    VERBS_FAILING, /* the link layer is yet to be told */
    VERBS_FAILED,
};

/* What the other end needs in order to connect. */
struct verbs_endpoint {
    uint32_t number;
    uint32_t first_packet;
    struct verbs_target scratch;
    /* These are 0 for a peer of the first release. */
    uint8_t serves;     /* the abilities of rma.h that may be used on it */
    uint8_t read_depth; /* how many gets and atomics it takes at once */
    uint8_t revision;   /* of format.h */
};

struct verbs_pair {
    struct ibv_qp *qp; /* or NULL */
    struct verbs_adapter *adapter;
    enum verbs_stage stage;
    uint32_t inline_max; /* bytes in a request */
    bool may_have_ring;  /* writes are known, or said, to land in order */
    unsigned abilities;  /* of rma.h, once it is connected */
    unsigned flushing;   /* requests that were unfinished when it was stopped */
    struct verbs_endpoint ours;
    struct verbs_endpoint theirs;
    struct list chore_link;
    char *failure;

    struct channel *channel; /* whose bytes it carries */
    const struct verbs_address *local;
    struct verbs_address remote;
    uint8_t mtu;
};

void verbs_pair_init(struct verbs_pair *pair, struct channel *channel);

/* These use local, remote and mtu. They return false, and append why, on failure. */
bool verbs_pair_create(struct verbs_pair *pair, struct buffer *reason);
bool verbs_pair_connect(struct verbs_pair *pair, const struct verbs_endpoint *theirs,
                        struct buffer *reason);

/* Stops all traffic, so that the memory which it used may be given back. */
void verbs_pair_stop(struct verbs_pair *pair);

/* Gives up a stopped queue pair. It is quiet if no frame of its can be waiting to be polled. */
void verbs_pair_release(struct verbs_pair *pair, bool quiet);

/* Destroys released queue pairs that can take no more receives. The completion queue must just have
 * been found empty. */
void verbs_pair_reap(struct verbs_adapter *adapter);

/* Returns NULL for a number that has been released. */
struct verbs_pair *verbs_pair_find(struct verbs_adapter *adapter, uint32_t number);

/* The most bytes for one request. */
static inline size_t verbs_pair_message_max(const struct verbs_pair *pair)
{
    return min_size(pair->local->message_max, pair->remote.message_max);
}

/* Appends "between HOST (DEVICE port N, ADDRESS) and ...". */
void verbs_pair_describe(const struct verbs_pair *pair, struct buffer *text);

/* Whether the other process has closed its socket, which explains any failure. */
bool verbs_pair_abandoned(const struct verbs_pair *pair);

/* Has the next poll look for anything that the pair's channel owes or can advance. */
void verbs_attend_later(struct verbs_pair *pair);

/* These fail the pair, or all on the adapter. The next poll tells the link layer. */
SLOW_PATH void verbs_fail(struct verbs_pair *pair, const char *cause);
SLOW_PATH void verbs_fail_all(struct verbs_adapter *adapter, const char *cause);
