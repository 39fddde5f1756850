/* An adapter's send buffers, which its channels borrow for frames that cannot go inline.
 *
 * A posted request cannot be taken back, so a receiver that has stopped keeps its buffers for as
 * long as it likes. Channels may therefore hold only so many beyond one each, and when nearly all
 * are stuck, more are registered until they come back. */
#pragma once

#include "mpi/btl/verbs/adapter.h"

struct verbs_buffer {
    struct list link; /* the borrower's to use, like request */
    uint64_t request;
    struct verbs_packet *packet;
    uint32_t key;
    unsigned period; /* in which it was lent */
};

/* They last as long as the adapter, which must have been started. */
struct verbs_buffers *verbs_buffers_create(struct verbs_adapter *adapter);

/* Returns NULL if a channel that holds so many must wait. */
struct verbs_buffer *verbs_buffers_lend(struct verbs_buffers *buffers, unsigned held);
void verbs_buffers_take_back(struct verbs_buffers *buffers, struct verbs_buffer *buffer);

/* Maps and registers memory for more packets, at its mr's addr. Returns NULL if it cannot now. */
struct verbs_region *verbs_buffers_map(struct verbs_adapter *adapter, size_t size);

/* Adds buffers, or frees those that it added. It must be called again soon while all are lent. */
void verbs_buffers_tend(struct verbs_buffers *buffers, uint64_t now);
bool verbs_buffers_are_all_lent(const struct verbs_buffers *buffers);
