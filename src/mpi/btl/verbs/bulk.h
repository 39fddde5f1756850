/* Transfers between users' buffers. The receiver registers a piece and names it as a sink; the
 * sender registers its own side, the source, writes, and says so. Pieces start small and grow, so
 * that the first is on the wire while the next is being registered. A piece that either side cannot
 * register is copied through frames, so a transfer never waits for memory that another channel
 * holds. */
#pragma once

#include "mpi/btl/verbs/pull.h"

/* A piece of a bulk transfer, in this process's memory. */
struct verbs_piece {
    struct bulk *bulk;
    struct verbs_region *region; /* NULL if the piece is copied */
    size_t offset;               /* incoming: from here to end is still to come */
    size_t end;
    uint64_t request; /* outgoing: the number of its write */
};

/* The counts only grow; an item's place is its count modulo VERBS_PIECES. */
struct verbs_pieces {
    struct verbs_piece items[VERBS_PIECES];
    unsigned added;
    unsigned removed;
};

struct verbs_transfers {
    struct verbs_pair *pair;
    struct verbs_sender *sender;

    struct list incoming; /* bulks not yet wholly asked for */
    struct verbs_pieces asked;

    struct list outgoing; /* bulks not yet wholly posted */
    struct verbs_target sinks[VERBS_PIECES];
    unsigned sinks_heard;
    unsigned sinks_used;
    struct verbs_region *source; /* of the sink that is being written, or NULL */
    size_t written;              /* of that sink */
    uint64_t last_write;
    struct verbs_pieces writing;

    struct verbs_pulls pulls;
};

void verbs_bulk_init(struct verbs_transfers *transfers, struct verbs_sender *sender);

void verbs_bulk_send(struct verbs_transfers *transfers, struct bulk *bulk);
void verbs_bulk_receive(struct verbs_transfers *transfers, struct bulk *bulk);
void verbs_bulk_hear_sink(struct verbs_transfers *transfers, struct verbs_target sink);

/* Takes the next bytes: already in place if data is NULL. */
void verbs_bulk_arrived(struct verbs_transfers *transfers, const void *data, size_t size);

/* Whether a write or a read is yet to complete. */
bool verbs_bulk_is_waiting(const struct verbs_transfers *transfers);

/* Returns whether one was found to have completed. */
bool verbs_bulk_attend(struct verbs_transfers *transfers);

/* Drops unfinished transfers. The queue pair must have been stopped. */
void verbs_bulk_drop(struct verbs_transfers *transfers);
