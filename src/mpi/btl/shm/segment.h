/* Where things lie in the segment, after the head that control/segment.h describes:
 *
 *     mailboxes    one for each member
 *     counters     one for each cell of the pool
 *     home rings   one for each ordered pair, grouped by receiver
 *     large rings  a few for each member, which it leases to its busiest receivers
 *     pool         rows, each with a cell for every member
 *
 * The file is sparse. Large rings and rows are mapped only as they are used, and a row interleaves
 * the members so that one page table serves many senders. */
#pragma once

#include "control/segment.h"

enum {
    SEGMENT_LAYOUT = 1,
    MAILBOX_HEADER_SIZE = 32,
    HOME_RING_SIZE = 512,
    HOME_RING_SPARE = 128,
    LARGE_RINGS_MAX = 32,
    POOL_CELL_SIZE = 16 << 10,
    /* The pool has so many rows, and one more for each member. */
    POOL_COMMON_ROWS = 64,
};

struct shm_segment {
    struct segment_head *head; /* NULL unless it is open */
    int self;
    int count;
    int large_ring_count; /* a member's */
    size_t large_ring_size;
};

extern struct shm_segment shm_segment;

/* Takes the descriptor. Returns false if this process cannot use the segment. */
bool shm_segment_open(int file, uint32_t rank);
void shm_segment_close(void);

enum member_state shm_segment_state(int member);

void *shm_segment_mailbox(int member);
void *shm_segment_home_ring(int sender, int receiver);

/* Returns NULL, with errno set, on failure. */
void *shm_segment_map_large_ring(int sender, int index);
void shm_segment_unmap_large_ring(void *memory);

/* If the row cannot be mapped, the job ends. */
char *shm_segment_cell(int sender, uint32_t row);

/* It counts the payloads in that cell that receivers have finished with. */
_Atomic uint32_t *shm_segment_counter(int sender, uint32_t row);

/* Ends the job over a mapping that failed with errno. */
_Noreturn void shm_segment_fail(void);
