#include "mpi/btl/verbs/buffers.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/region.h"

#include <sys/mman.h>

enum {
    HELD_MAX = 16,
    SHARED = VERBS_SEND_BUFFERS * 3 / 4, /* the rest go only to channels that hold none */
    /* A buffer that is out for a whole period counts as stuck. */
    PERIOD_NS = 1000 * 1000,
    MOVING_MIN = 8,
    SLAB_BUFFERS = 16,
    SLAB_SIZE = SLAB_BUFFERS * sizeof(struct verbs_packet),
};

/* Buffers that were added. */
struct slab {
    struct list link;
    struct verbs_region *region;
    struct verbs_buffer buffers[SLAB_BUFFERS];
};

struct verbs_buffers {
    struct verbs_adapter *adapter;
    struct list free;
    unsigned count;
    unsigned lent;
    unsigned stuck; /* of those, how many were lent in an earlier period */
    unsigned period;
    uint64_t period_start;
    struct list slabs;
    struct verbs_buffer pooled[VERBS_SEND_BUFFERS];
};

static void add(struct verbs_buffers *buffers, struct verbs_buffer *added,
                struct verbs_packet *packets, unsigned count, uint32_t key)
{
    for (unsigned i = 0; i < count; i++) {
        added[i] = (struct verbs_buffer){.packet = &packets[i], .key = key};
        list_append(&buffers->free, &added[i].link);
    }
    buffers->count += count;
}

struct verbs_buffers *verbs_buffers_create(struct verbs_adapter *adapter)
{
    struct verbs_buffers *buffers = xcalloc(1, sizeof *buffers);
    buffers->adapter = adapter;
    list_init(&buffers->free);
    list_init(&buffers->slabs);
    add(buffers, buffers->pooled, adapter->pool->sends, VERBS_SEND_BUFFERS,
        adapter->frames_mr->lkey);
    return buffers;
}

/* The more are lent, the fewer one channel gets. */
struct verbs_buffer *verbs_buffers_lend(struct verbs_buffers *buffers, unsigned held)
{
    if (list_empty(&buffers->free) ||
        (held > 0 && (held >= HELD_MAX || held + buffers->lent >= SHARED)))
        return NULL;
    struct verbs_buffer *buffer =
        container_of(list_shift(&buffers->free), struct verbs_buffer, link);
    buffer->period = buffers->period;
    buffers->lent++;
    return buffer;
}

void verbs_buffers_take_back(struct verbs_buffers *buffers, struct verbs_buffer *buffer)
{
    /* To the front, where it is used again while it is still in the cache. */
    list_append(buffers->free.next, &buffer->link);
    buffers->lent--;
    buffers->stuck -= buffer->period != buffers->period;
}

struct verbs_region *verbs_buffers_map(struct verbs_adapter *adapter, size_t size)
{
    void *packets = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (packets == MAP_FAILED)
        return NULL;
    madvise(packets, size, MADV_DONTFORK); /* or every fork would copy them */
    struct verbs_region *region = verbs_region_for_buffers(adapter, packets, size);
    if (!region)
        munmap(packets, size);
    return region;
}

static void add_slab(struct verbs_buffers *buffers)
{
    struct verbs_region *region = verbs_buffers_map(buffers->adapter, SLAB_SIZE);
    if (!region)
        return;
    struct slab *slab = xmalloc(sizeof *slab);
    slab->region = region;
    list_append(&buffers->slabs, &slab->link);
    add(buffers, slab->buffers, region->mr->addr, SLAB_BUFFERS, region->mr->lkey);
}

static void free_slabs(struct verbs_buffers *buffers)
{
    for (struct list *link; (link = list_shift(&buffers->slabs));) {
        struct slab *slab = container_of(link, struct slab, link);
        for (size_t i = 0; i < SLAB_BUFFERS; i++)
            list_remove(&slab->buffers[i].link);
        buffers->count -= SLAB_BUFFERS;
        verbs_region_release(slab->region);
        munmap(slab->buffers[0].packet, SLAB_SIZE);
        free(slab);
    }
}

void verbs_buffers_tend(struct verbs_buffers *buffers, uint64_t now)
{
    if (now - buffers->period_start < PERIOD_NS)
        return;
    if (buffers->lent == 0)
        free_slabs(buffers);
    else if (buffers->count - buffers->stuck < MOVING_MIN)
        add_slab(buffers);
    buffers->period++;
    buffers->period_start = now;
    buffers->stuck = buffers->lent;
}

bool verbs_buffers_are_all_lent(const struct verbs_buffers *buffers)
{
    return list_empty(&buffers->free);
}
