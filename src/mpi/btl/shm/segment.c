#include "mpi/btl/shm/segment.h"

#include "base/alloc.h"
#include "mpi/btl/shm/channel.h"
#include "mpi/rte/rte.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    HOME_RING_FOOTPRINT = sizeof(struct ring_control) + HOME_RING_SIZE + HOME_RING_SPARE,
    /* The largest page of any kernel, so that the layout does not depend on it. */
    MAP_ALIGNMENT = 64 << 10,
};

/* Where a part starts, and the size of each of its items. */
struct part {
    size_t start;
    size_t step;
};

struct shm_segment shm_segment;

static int descriptor;
static struct part mailboxes;
static struct part counters;
static struct part home_rings;
static struct part large_rings;
static struct part pool;
static char **rows;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static size_t place_of(struct part part, size_t index)
{
    return part.start + index * part.step;
}

static struct part part_after(size_t end, size_t step, size_t alignment)
{
    return (struct part){round_up(end, alignment), round_up(step, alignment)};
}

/* Returns the size of the whole. */
static size_t lay_out(size_t count)
{
    size_t leases = min_size(count - 1, LARGE_RINGS_MAX);
    shm_segment.count = (int)count;
    shm_segment.large_ring_count = (int)leases;
    shm_segment.large_ring_size = shm_ring_size(min_size(count, LARGE_RINGS_MAX));

    size_t bitmap_size = round_up(count, 64) / 8;
    mailboxes = part_after(segment_head_size((uint32_t)count), MAILBOX_HEADER_SIZE + bitmap_size,
                           RING_APART);
    counters = part_after(place_of(mailboxes, count), count * sizeof(uint32_t), RING_APART);
    home_rings =
        part_after(place_of(counters, POOL_COMMON_ROWS + count), HOME_RING_FOOTPRINT, RING_APART);
    large_rings = part_after(place_of(home_rings, count * count),
                             shm_ring_footprint(shm_segment.large_ring_size), MAP_ALIGNMENT);
    pool = part_after(place_of(large_rings, count * leases), count * POOL_CELL_SIZE, MAP_ALIGNMENT);
    return place_of(pool, POOL_COMMON_ROWS + count);
}

/* A fork would copy the page tables, and a core dump would fill every hole. */
static void *map(size_t start, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)start);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

/* The first rank to come decides the layout, and one of a release with another stays out. The
 * word publishes nothing else. */
static bool agree_on_layout(struct segment_head *head)
{
    uint32_t layout = 0;
    return atomic_compare_exchange_strong(&head->layout, &layout, SEGMENT_LAYOUT) ||
           layout == SEGMENT_LAYOUT;
}

bool shm_segment_open(int file, uint32_t rank)
{
    descriptor = file;
    struct segment_head *head = segment_map_head(file);
    if (head) {
        shm_segment.self = segment_find(head, rank);
        if (shm_segment.self >= 0 && agree_on_layout(head) &&
            segment_lengthen(file, lay_out(head->count)) == 0)
            shm_segment.head = map(0, large_rings.start);
        segment_unmap_head(head);
    }
    if (!shm_segment.head)
        close(file);
    return shm_segment.head;
}

void shm_segment_close(void)
{
    munmap(shm_segment.head, large_rings.start);
    close(descriptor);
    shm_segment.head = NULL;
}

/* The load pairs with segment_change, so it shows an attached member's mailbox, and all that one
 * that has exited wrote. */
enum member_state shm_segment_state(int member)
{
    return atomic_load(&shm_segment.head->members[member].state);
}

void *shm_segment_mailbox(int member)
{
    return (char *)shm_segment.head + place_of(mailboxes, (size_t)member);
}

void *shm_segment_home_ring(int sender, int receiver)
{
    size_t index = (size_t)receiver * (size_t)shm_segment.count + (size_t)sender;
    return (char *)shm_segment.head + place_of(home_rings, index);
}

void *shm_segment_map_large_ring(int sender, int index)
{
    size_t ring = (size_t)sender * (size_t)shm_segment.large_ring_count + (size_t)index;
    return map(place_of(large_rings, ring), large_rings.step);
}

void shm_segment_unmap_large_ring(void *memory)
{
    munmap(memory, large_rings.step);
}

void shm_segment_fail(void)
{
    rte_abort(EXIT_FAILURE, xasprintf("cannot map shared memory: %m (see ulimit -v)"));
}

static SLOW_PATH void map_row(uint32_t row)
{
    if (!rows)
        rows = xcalloc(POOL_COMMON_ROWS + (size_t)shm_segment.count, sizeof *rows);
    rows[row] = map(place_of(pool, row), pool.step);
    if (!rows[row])
        shm_segment_fail();
}

char *shm_segment_cell(int sender, uint32_t row)
{
    if (unlikely(!rows || !rows[row]))
        map_row(row);
    return rows[row] + (size_t)sender * POOL_CELL_SIZE;
}

_Atomic uint32_t *shm_segment_counter(int sender, uint32_t row)
{
    return (_Atomic uint32_t *)((char *)shm_segment.head + place_of(counters, row)) + sender;
}
