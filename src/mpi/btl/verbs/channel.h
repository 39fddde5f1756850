/* A verbs channel: its parts, and what its adapter's poller does with them. That is to hand out
 * completions, to deliver frames in order, and to take up the work that had to wait for room. */
#pragma once

#include "mpi/btl/verbs/access.h"
#include "mpi/btl/verbs/bulk.h"
#include "mpi/btl/verbs/ring.h"
#include "mpi/btl/verbs/setup.h"

struct verbs_channel;

/* How the first rail of a pair calls rails.h. */
struct verbs_rail_events {
    void (*frame)(struct verbs_channel *first, const struct verbs_packet *packet);
    void (*attend)(struct verbs_channel *first); /* only once it has rails */
};

struct verbs_channel {
    struct channel base;
    struct verbs_sender sender;
    struct verbs_ring ring;
    struct verbs_pair pair;
    struct verbs_transfers transfers;
    struct verbs_accesses accesses;
    struct verbs_setup *setup;                   /* NULL once ready */
    const struct verbs_rail_events *rail_events; /* NULL on a further rail */
    struct verbs_rails *rails;                   /* NULL until a large message has passed */
    bool heard_goodbye;
    bool owes_credit;
};

static inline struct verbs_channel *verbs_channel_of(struct channel *base)
{
    return container_of(base, struct verbs_channel, base);
}

/* These do what btl.h says of their namesakes. The survey must be open. */
struct verbs_channel *verbs_channel_create(const struct verbs_rail_events *rail_events);
btl_take verbs_channel_take;
bool verbs_channel_flushed(struct verbs_channel *channel);
void verbs_channel_destroy(struct verbs_channel *channel);
