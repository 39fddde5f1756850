/* What a shared-memory channel does once it has its rings. Most of these are for struct btl. */
#pragma once

#include "mpi/btl/shm/shm.h"

/* Readies a zeroed channel, all but its rings, frame_max and piece_size. */
void shm_init(struct shm_channel *shm, const struct btl *btl, const struct shm_way *way);

/* The size of ring that a rank can afford for each of so many neighbours. */
size_t shm_ring_size(size_t neighbours);

/* A ring of that size takes frames up to the first size, and occupies the second. */
uint32_t shm_piece_size(size_t ring_size);
size_t shm_ring_footprint(size_t ring_size);

/* One end's view of a ring in memory that is zero, or was left at that position. */
struct ring shm_ring_at(void *memory, size_t ring_size, size_t neighbours, uint64_t position);

bool shm_send(struct channel *channel, const struct frame *frame, const void *payload);

/* Notes that a send has found no room, and returns false. */
bool shm_refuse(struct shm_channel *shm);

/* Acts on a frame that is not of the way's own kinds. */
void shm_hear(struct shm_channel *shm, const struct frame *frame, const void *payload);

/* Frees the slot that the reader is at, which has a payload of this size. Returns the size. */
long shm_consume(struct shm_channel *shm, uint32_t size);

bool shm_poll(struct poller *poller);
btl_take shm_take;
void shm_drain(struct channel *channel);
bool shm_flushed(struct channel *channel);
void shm_describe(struct channel *channel, struct buffer *text);
