/* The head of a segment: the memory that a job's ranks on one host share.
 *
 * The daemon, or under PMI-1 the lowest local rank, makes a segment that is only this head, for
 * each program that the ranks run in turn. The ranks lengthen it, and lay out the rest themselves.
 * They may be of any release, so the head never changes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A member leaves the first state once, and the second only for the last. */
enum member_state {
    MEMBER_UNKNOWN,
    MEMBER_ATTACHED,  /* set by the rank, before it publishes its card */
    MEMBER_HANDSHAKE, /* it published a card or ended without attaching: meet it as any other */
    MEMBER_EXITED,    /* it was attached, and its connection to the daemon has closed */
};

struct segment_member {
    uint32_t rank;
    _Atomic uint32_t state;
};

struct segment_head {
    _Atomic uint32_t layout; /* the version of the rest: 0 until the first rank attaches */
    uint32_t count;
    struct segment_member members[]; /* by rising rank */
};

size_t segment_head_size(uint32_t count);

/* Makes a segment for these rising ranks. Returns its close-on-exec descriptor, or a negative
 * errno, which is -EFBIG if ulimit -f is too low. */
int segment_create(const uint32_t *ranks, uint32_t count);

/* Makes the file at least this long, and fails in the same way. */
int segment_lengthen(int file, size_t size);

/* Maps the head alone, or returns NULL with errno set. */
struct segment_head *segment_map_head(int file);
void segment_unmap_head(struct segment_head *head);

/* Returns a rank's place among the members, or -1. */
int segment_find(const struct segment_head *head, uint32_t rank);

/* Changes a member's state if it is the given one, and returns whether it was. It pairs with the
 * load in shm_segment_state. */
bool segment_change(struct segment_head *head, int member, enum member_state from,
                    enum member_state to);
