#include "mpi/btl/shm/pool.h"

#include "base/alloc.h"
#include "mpi/btl/shm/ring.h"
#include "mpi/btl/shm/segment.h"

#include <sys/mman.h>

static uint32_t *given; /* by row: the payloads that have been put in this rank's cell */
static uint32_t rows_used;
static struct pool_place next; /* payloads follow each other in a cell, whoever they are for */

static bool is_free(uint32_t row)
{
    /* Pairs with the release in pool_give_back. */
    return atomic_load_explicit(shm_segment_counter(shm_segment.self, row), memory_order_acquire) ==
           given[row];
}

/* The lowest, so that a pattern of traffic meets the same pages each time round. */
static bool take_free_cell(uint32_t row_limit)
{
    uint32_t row = 0;
    while (row < rows_used && row < row_limit && !is_free(row))
        row++;
    if (row == row_limit)
        return false;
    /* One call for a new cell's pages costs less than a fault for each. */
    if (row == rows_used)
        madvise(shm_segment_cell(shm_segment.self, rows_used++), POOL_CELL_SIZE,
                MADV_POPULATE_WRITE);
    next = (struct pool_place){.row = row};
    return true;
}

bool pool_put(const void *payload, uint32_t size, bool receiver_has_unread,
              struct pool_place *place)
{
    uint32_t row_count = POOL_COMMON_ROWS + (uint32_t)shm_segment.count;
    uint32_t row_limit = receiver_has_unread ? POOL_COMMON_ROWS : row_count;
    if (!given)
        given = xcalloc(row_count, sizeof *given);
    bool follows = next.offset + size <= POOL_CELL_SIZE && next.row < row_limit;
    if ((!follows || is_free(next.row)) && !take_free_cell(row_limit))
        return false;

    *place = next;
    memcpy(shm_segment_cell(shm_segment.self, next.row) + next.offset, payload, size);
    given[next.row]++;
    next.offset += (size + RING_LINE - 1) / RING_LINE * RING_LINE;
    return true;
}

const void *pool_get(int sender, struct pool_place place)
{
    return shm_segment_cell(sender, place.row) + place.offset;
}

void pool_give_back(int sender, struct pool_place place)
{
    /* Pairs with the acquire in is_free. */
    atomic_fetch_add_explicit(shm_segment_counter(sender, place.row), 1, memory_order_release);
}
