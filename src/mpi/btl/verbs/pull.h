/* Messages that their receiver reads from the sender's buffer, as btl.h has them. The sender's
 * adapter answers at once, where its process would have had to hear a CTS, and perhaps to wake.
 *
 * Both ends must register a message whole before any of it moves, so only what the cache can keep
 * goes this way. */
#pragma once

#include "mpi/btl/verbs/send.h"

struct verbs_pulls {
    struct verbs_sender *sender;
    struct list offered;
    struct list waiting; /* for room to post their reads */
    struct list reading;
};

void verbs_pull_init(struct verbs_pulls *pulls, struct verbs_sender *sender);

/* These three are btl.h's offer, withdraw and pull. */
bool verbs_pull_offer(struct verbs_pulls *pulls, struct bulk *bulk);
void verbs_pull_withdraw(struct bulk *bulk);
bool verbs_pull_start(struct verbs_pulls *pulls, struct bulk *bulk);

/* Returns whether a pull has finished. */
bool verbs_pull_attend(struct verbs_pulls *pulls);

/* Drops offers and unfinished pulls. The queue pair must have been stopped. */
void verbs_pull_drop(struct verbs_pulls *pulls);
