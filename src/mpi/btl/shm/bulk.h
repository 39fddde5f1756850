/* Bulk data goes in one of two ways. In pieces, it passes through the ring, and the copy in
 * overlaps the copy out. Directly, each side copies half of it with cross-memory attach. Either can
 * be several times faster than the other, by the processor and the size, so receivers time both and
 * ask for the winner. If the kernel refuses a direct copy, the data goes in pieces after all. */
#pragma once

#include "mpi/btl/shm/shm.h"

void shm_send_bulk(struct channel *channel, struct bulk *bulk);
void shm_receive_bulk(struct channel *channel, struct bulk *bulk);

/* The poll that hears a frame must go on to advance the transfers, before it takes another. */
void shm_hear_bulk(struct shm_channel *shm, const struct frame *frame, const void *payload);

/* Returns whether anything happened. */
bool shm_advance_bulk(struct shm_channel *shm);
