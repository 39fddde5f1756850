#include "mpi/btl/verbs/region.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/lasting.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/btl/verbs/watch.h"

#include <unistd.h>

enum {
    BUDGET_MAX = 512 << 20,
    LARGEST_PIECE = 4 << 20,
    CACHED_MAX = 256,       /* the cache is searched in order */
    LASTING_MIN = 32 << 10, /* less is never registered */
    WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
};

static struct list cache = LIST_INIT(cache); /* the most recently used first */
static size_t cached_count;
static size_t registered_bytes;
static struct map lasting; /* from the start of a block to its end */

static size_t whole_budget(void)
{
    /* The other half is for pools and queues, and for the program's own mlock. */
    return min_size(BUDGET_MAX, verbs_survey.locked_max / 2);
}

static size_t users_budget(void)
{
    return whole_budget() / 4 * 3;
}

size_t verbs_region_piece_max(void)
{
    return min_size(LARGEST_PIECE, max_size(users_budget() / VERBS_PIECES, VERBS_FRAME_MAX));
}

static void free_if_unused(struct verbs_region *region)
{
    if (region->users > 0 || !list_empty(&region->link))
        return;
    ibv.dereg_mr(region->mr);
    registered_bytes -= region->end - region->start;
    free(region);
}

static void forget(struct verbs_region *region)
{
    list_remove(&region->link);
    cached_count--;
    free_if_unused(region);
}

static void forget_range(uintptr_t start, uintptr_t end)
{
    list_each_safe(region, &cache, struct verbs_region, link) {
        if (region->start < end && start < region->end)
            forget(region);
    }
}

/* Returns false if no region is idle. */
static bool forget_least_used(void)
{
    for (struct list *link = cache.previous; link != &cache; link = link->previous) {
        struct verbs_region *region = container_of(link, struct verbs_region, link);
        if (region->users == 0) {
            forget(region);
            return true;
        }
    }
    return false;
}

void verbs_region_sweep(void)
{
    verbs_watch_collect(forget_range);
}

void verbs_region_forget_all(void)
{
    forget_range(0, UINTPTR_MAX);
}

void verbs_lasting_add(void *base, size_t size)
{
    if (size >= LASTING_MIN)
        map_put(&lasting, &base, sizeof base, (char *)base + size);
}

void verbs_lasting_remove(void *base)
{
    char *end = map_remove(&lasting, &base, sizeof base);
    if (end)
        forget_range((uintptr_t)base, (uintptr_t)end);
    if (lasting.count == 0)
        map_clear(&lasting, NULL);
}

static bool is_lasting(uintptr_t start, uintptr_t end)
{
    map_each(block, &lasting) {
        struct reader key = reader_of(block->key, block->key_size);
        if (get_u64(&key) <= start && end <= (uintptr_t)block->value)
            return true;
    }
    return false;
}

static struct verbs_region *find(const struct ibv_pd *pd, uintptr_t start, size_t size)
{
    bool watch_holds = verbs_watch_holds(start, size);
    verbs_region_sweep();
    list_each_safe(region, &cache, struct verbs_region, link) {
        if (start < region->start || region->end < start + size || region->mr->pd != pd)
            continue;
        if (region->watched && !watch_holds) {
            forget(region);
            continue;
        }
        list_remove(&region->link);
        list_append(cache.next, &region->link);
        region->users++;
        region->reused = true;
        return region;
    }
    return NULL;
}

/* Idle regions give way, whether to our budget or to the kernel's limit. */
static struct verbs_region *create(struct ibv_pd *pd, char *pages, size_t size, int access,
                                   size_t budget)
{
    while (registered_bytes + size > budget) {
        if (!forget_least_used())
            return NULL;
    }
    struct ibv_mr *mr = ibv.reg_mr(pd, pages, size, access);
    while (!mr && errno == ENOMEM && forget_least_used())
        mr = ibv.reg_mr(pd, pages, size, access);
    if (!mr)
        return NULL;

    struct verbs_region *region = xmalloc(sizeof *region);
    *region = (struct verbs_region){
        .mr = mr, .start = (uintptr_t)pages, .end = (uintptr_t)pages + size, .users = 1};
    list_init(&region->link);
    registered_bytes += size;
    return region;
}

/* Always writable: a page that is pinned for reading can be replaced when it is next written. */
static struct verbs_region *create_cached(struct ibv_pd *pd, char *pages, size_t size, bool watched)
{
    struct verbs_region *region = create(pd, pages, size, WRITABLE, users_budget());
    if (!region)
        return NULL;
    region->watched = watched;
    list_append(cache.next, &region->link);
    if (++cached_count > CACHED_MAX)
        forget_least_used();
    return region;
}

struct verbs_region *verbs_region_acquire(struct verbs_adapter *adapter, void *data, size_t size,
                                          bool incoming)
{
    size_t page = (size_t)getpagesize();
    size_t offset = (uintptr_t)data % page;
    char *pages = (char *)data - offset;
    size_t span = (offset + size + page - 1) / page * page;

    struct verbs_region *region = find(adapter->pd, (uintptr_t)pages, span);
    if (!region && verbs_survey.cache == VERBS_ON) {
        bool watched = verbs_watch((uintptr_t)pages, span, forget_range);
        if (watched || is_lasting((uintptr_t)data, (uintptr_t)data + size))
            region = create_cached(adapter->pd, pages, span, watched);
    }
    return region ? region
                  : create(adapter->pd, pages, span, incoming ? WRITABLE : 0, users_budget());
}

struct verbs_region *verbs_region_expose(struct verbs_adapter *adapter, void *data, size_t size)
{
    return create(adapter->pd, data, size, IBV_ACCESS_LOCAL_WRITE | verbs_adapter_access(adapter),
                  users_budget());
}

struct verbs_region *verbs_region_for_buffers(struct verbs_adapter *adapter, void *data,
                                              size_t size)
{
    return create(adapter->pd, data, size, IBV_ACCESS_LOCAL_WRITE, whole_budget());
}

void verbs_region_release(struct verbs_region *region)
{
    if (!region)
        return;
    region->users--;
    free_if_unused(region);
}
