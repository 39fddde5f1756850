#include "mpi/btl/verbs/region.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/verbs/lasting.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/btl/verbs/watch.h"
#include "mpi/rte/rte.h"

#include <search.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    LARGEST_PIECE = 4 * MIB,
    /* Once so much has been registered for want of a cache, the user is told. */
    NOTICE_BYTES = 64 * MIB,
    READABLE = IBV_ACCESS_REMOTE_READ,
    WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
};

/* Regions that compete for the same room. */
struct verbs_stock {
    struct list idle; /* the least recently used first */
    size_t bytes;
    size_t count;
};

/* The regions that an adapter keeps, in trees of tsearch. No extent in a tree lies within another,
 * so their starts and their ends are in the same order. */
struct verbs_cache {
    void *pinned;
    /* By whether they are incoming. The kernel faults every page of a writable one in for writing,
     * which a source may not allow. */
    void *paged[2];
    bool pages_on_demand;
};

static struct verbs_stock pinned = {.idle = LIST_INIT(pinned.idle)};
static struct verbs_stock paged = {.idle = LIST_INIT(paged.idle)};
static void *lasting; /* a tree of extents */

/* Extents */

/* They are equal if one lies within the other. */
static int by_nesting(const void *one, const void *other)
{
    const struct verbs_extent *a = one;
    const struct verbs_extent *b = other;
    return (a->start > b->start && a->end > b->end) - (a->start < b->start && a->end < b->end);
}

/* They are equal if they share a byte. */
static int by_overlap(const void *one, const void *other)
{
    const struct verbs_extent *a = one;
    const struct verbs_extent *b = other;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct verbs_extent *look_up(void **tree, struct verbs_extent key, __compar_fn_t order)
{
    struct verbs_extent **found = tfind(&key, tree, order);
    return found ? *found : NULL;
}

static struct verbs_extent *holder_of(void **tree, struct verbs_extent key)
{
    struct verbs_extent *found = look_up(tree, key, by_nesting);
    return found && found->start <= key.start && key.end <= found->end ? found : NULL;
}

static struct verbs_extent extent_of(const void *data, size_t size)
{
    return (struct verbs_extent){(uintptr_t)data, (uintptr_t)data + size};
}

static struct verbs_extent pages_of(const void *data, size_t size)
{
    uintptr_t mask = (uintptr_t)getpagesize() - 1;
    return (struct verbs_extent){(uintptr_t)data & ~mask, ((uintptr_t)data + size + mask) & ~mask};
}

static size_t size_of(struct verbs_extent extent)
{
    return extent.end - extent.start;
}

static struct verbs_region *region_of(struct verbs_extent *extent)
{
    return extent ? container_of(extent, struct verbs_region, extent) : NULL;
}

/* Budgets */

static size_t ranks_here(void)
{
    return max_size((size_t)rte_self.local_size, 1);
}

/* Regions may overlap, and the kernel keeps a table for each, so even with no limit they may not
 * add up to more than this rank's share of the host's memory. */
static size_t memory_share(void)
{
    static size_t size;
    if (size == 0)
        size = uv_get_total_memory();
    return size / ranks_here();
}

static size_t whole_budget(void)
{
    /* The other half is for pools and queues, and for the program's own mlock. */
    return min_size(verbs_survey.locked_max / 2, memory_share());
}

size_t verbs_region_budget(void)
{
    return whole_budget() / 4 * 3;
}

size_t verbs_region_piece_max(void)
{
    return min_size(LARGEST_PIECE, max_size(verbs_region_budget() / VERBS_PIECES, VERBS_FRAME_MAX));
}

/* An adapter has only so many regions for all processes. The two stocks of this host's ranks leave
 * half of them. */
static size_t count_max(const struct verbs_adapter *adapter)
{
    return (size_t)adapter->device.max_mr / 4 / ranks_here();
}

/* Making and forgetting */

static void destroy(struct verbs_region *region)
{
    ibv.dereg_mr(region->mr);
    list_remove(&region->link);
    region->stock->bytes -= size_of(region->extent);
    region->stock->count--;
    free(region);
}

static void forget(struct verbs_region *region)
{
    tdelete(&region->extent, region->tree, by_nesting);
    region->tree = NULL;
    if (region->users == 0)
        destroy(region);
}

static void forget_each(void **tree, struct verbs_extent key, __compar_fn_t order)
{
    for (struct verbs_extent *found; (found = look_up(tree, key, order));)
        forget(region_of(found));
}

/* The adapter follows the pages of the rest. */
static void forget_pinned(uintptr_t start, uintptr_t end)
{
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next) {
        if (adapter->cache)
            forget_each(&adapter->cache->pinned, (struct verbs_extent){start, end}, by_overlap);
    }
}

/* Returns false if no region is idle. */
static bool forget_least_used(struct verbs_stock *stock)
{
    if (list_empty(&stock->idle))
        return false;
    forget(list_first(&stock->idle, struct verbs_region, link));
    return true;
}

void verbs_region_forget_all(void)
{
    forget_pinned(0, UINTPTR_MAX);
    while (forget_least_used(&paged))
        continue;
}

void verbs_region_sweep(void)
{
    verbs_watch_collect();
}

void verbs_region_release(struct verbs_region *region)
{
    if (!region || --region->users > 0)
        return;
    if (region->tree)
        list_append(&region->stock->idle, &region->link);
    else
        destroy(region);
}

/* Idle regions give way, whether to our budget or to the kernel's limit. */
static struct verbs_region *create(struct verbs_adapter *adapter, struct verbs_extent extent,
                                   int access, size_t budget)
{
    struct verbs_stock *stock = access & IBV_ACCESS_ON_DEMAND ? &paged : &pinned;
    size_t size = size_of(extent);
    while ((stock->bytes + size > budget || stock->count >= count_max(adapter)) &&
           forget_least_used(stock))
        continue;
    if (stock->bytes + size > budget)
        return NULL;
    void *start = (void *)extent.start; /* NOLINT(performance-no-int-to-ptr) */
    struct ibv_mr *mr = ibv.reg_mr(adapter->pd, start, size, access);
    while (!mr && errno == ENOMEM && forget_least_used(stock))
        mr = ibv.reg_mr(adapter->pd, start, size, access);
    if (!mr)
        return NULL;

    struct verbs_region *region = xmalloc(sizeof *region);
    *region = (struct verbs_region){.mr = mr, .users = 1, .extent = extent, .stock = stock};
    list_init(&region->link);
    stock->bytes += size;
    stock->count++;
    return region;
}

struct verbs_region *verbs_region_expose(struct verbs_adapter *adapter, void *data, size_t size)
{
    return create(adapter, extent_of(data, size),
                  IBV_ACCESS_LOCAL_WRITE | verbs_adapter_access(adapter), verbs_region_budget());
}

struct verbs_region *verbs_region_for_buffers(struct verbs_adapter *adapter, void *data,
                                              size_t size)
{
    return create(adapter, extent_of(data, size), IBV_ACCESS_LOCAL_WRITE | adapter->relaxed,
                  whole_budget());
}

/* What may be kept */

void verbs_lasting_add(void *base, size_t size)
{
    if (size <= VERBS_FRAME_MAX) /* so little is never registered */
        return;
    struct verbs_extent *block = xmalloc(sizeof *block);
    *block = extent_of(base, size);
    if (!tsearch(block, &lasting, by_nesting))
        free(block);
}

void verbs_lasting_remove(void *base)
{
    struct verbs_extent *block = holder_of(&lasting, extent_of(base, 1));
    if (!block)
        return;
    forget_pinned(block->start, block->end);
    tdelete(block, &lasting, by_nesting);
    free(block);
}

/* ibv_query_device_ex would fall back on the built-in library, whichever made the context. */
static bool can_page_on_demand(struct ibv_context *context)
{
    const uint32_t needed = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
    const struct verbs_context *extended = verbs_get_ctx_op(context, query_device_ex);
    struct ibv_device_attr_ex device = {0};
    return extended && extended->query_device_ex(context, NULL, &device, sizeof device) == 0 &&
           (device.odp_caps.general_caps & IBV_ODP_SUPPORT) &&
           (device.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed;
}

static struct verbs_cache *cache_of(struct verbs_adapter *adapter)
{
    if (!adapter->cache) {
        adapter->cache = xcalloc(1, sizeof *adapter->cache);
        adapter->cache->pages_on_demand =
            verbs_survey.cache != VERBS_OFF && can_page_on_demand(adapter->context);
    }
    return adapter->cache;
}

/* Otherwise a child would lack the pages for as long as they are kept. */
static bool may_keep_pinned(void)
{
    return verbs_survey.cache == VERBS_AUTOMATIC ? verbs_survey.fork_copies_pinned
                                                 : verbs_survey.cache == VERBS_ON;
}

static bool is_watching(void)
{
    return may_keep_pinned() && verbs_watch_open(forget_pinned);
}

void verbs_region_describe(struct verbs_adapter *adapter, struct buffer *text)
{
    if (is_watching())
        buffer_printf(text, " cache=on");
    else if (cache_of(adapter)->pages_on_demand)
        buffer_printf(text, " cache=odp");
    else if (verbs_survey.cache == VERBS_OFF)
        buffer_printf(text, " cache=off cache_why=setting");
    else
        buffer_printf(text, " cache=off cache_why=%s", may_keep_pinned() ? "userfaultfd" : "fork");
}

/* Regions for transfers */

/* A miss takes no system call. */
static struct verbs_region *find_pinned(void **tree, struct verbs_extent pages)
{
    struct verbs_region *region = region_of(holder_of(tree, pages));
    if (!region || !region->watched)
        return region;
    if (!verbs_watch_holds(pages.start, size_of(pages))) {
        forget_pinned(pages.start, pages.end);
        return NULL;
    }
    verbs_watch_collect();
    return region_of(holder_of(tree, pages));
}

struct verbs_region *verbs_region_find(struct verbs_adapter *adapter, void *data, size_t size,
                                       bool incoming)
{
    struct verbs_cache *cache = cache_of(adapter);
    struct verbs_extent pages = pages_of(data, size);
    struct verbs_region *region = find_pinned(&cache->pinned, pages);
    if (!region)
        region = region_of(holder_of(&cache->paged[incoming], pages));
    if (!region)
        return NULL;
    list_remove(&region->link);
    region->users++;
    region->reused = true;
    return region;
}

static struct verbs_region *create_for_transfer(struct verbs_adapter *adapter,
                                                struct verbs_extent pages, int access)
{
    if (!(verbs_adapter_access(adapter) & READABLE))
        access &= ~READABLE;
    return create(adapter, pages, access | adapter->relaxed,
                  access & IBV_ACCESS_ON_DEMAND ? memory_share() : verbs_region_budget());
}

/* The new region takes the place of those within it. */
static struct verbs_region *create_kept(struct verbs_adapter *adapter, void **tree,
                                        struct verbs_extent pages, int access)
{
    struct verbs_region *region = create_for_transfer(adapter, pages, access);
    if (!region)
        return NULL;
    forget_each(tree, pages, by_nesting);
    if (tsearch(&region->extent, tree, by_nesting))
        region->tree = tree;
    return region;
}

/* Always writable: a page that is pinned for reading can be replaced when it is next written. */
static struct verbs_region *keep_pinned(struct verbs_adapter *adapter, void *data, size_t size)
{
    struct verbs_extent pages = pages_of(data, size);
    verbs_watch_collect();
    bool watched = is_watching() && verbs_watch(pages.start, size_of(pages));
    if (!watched && !(may_keep_pinned() && holder_of(&lasting, extent_of(data, size))))
        return NULL;
    struct verbs_region *region =
        create_kept(adapter, &adapter->cache->pinned, pages, READABLE | WRITABLE);
    if (region)
        region->watched = watched;
    return region;
}

/* A fault in mid-transfer stalls the queue pair, and one that cannot be served breaks it, so the
 * pages are fetched first, where the driver can do that. */
static struct verbs_region *keep_paged(struct verbs_adapter *adapter, void *data, size_t size,
                                       bool incoming)
{
    struct verbs_extent pages = pages_of(data, size);
    struct verbs_region *region =
        create_kept(adapter, &adapter->cache->paged[incoming], pages,
                    IBV_ACCESS_ON_DEMAND | (incoming ? WRITABLE : READABLE));
    if (!region)
        return NULL;
    struct ibv_sge whole = {pages.start, (uint32_t)size_of(pages), region->mr->lkey};
    if (ibv_advise_mr(adapter->pd,
                      incoming ? IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE
                               : IBV_ADVISE_MR_ADVICE_PREFETCH,
                      IBV_ADVISE_MR_FLAG_FLUSH, &whole, 1) != EFAULT)
        return region;
    if (region->tree)
        tdelete(&region->extent, region->tree, by_nesting);
    destroy(region);
    return NULL;
}

struct verbs_region *verbs_region_keep(struct verbs_adapter *adapter, void *data, size_t size,
                                       bool incoming)
{
    struct verbs_region *region = verbs_region_find(adapter, data, size, incoming);
    if (!region)
        region = keep_pinned(adapter, data, size);
    if (!region && adapter->cache->pages_on_demand)
        region = keep_paged(adapter, data, size, incoming);
    return region;
}

static void note_want_of_cache(const struct verbs_adapter *adapter, size_t size, uint64_t took)
{
    static size_t bytes;
    static uint64_t nanoseconds;
    if (verbs_survey.cache == VERBS_OFF || is_watching() || adapter->cache->pages_on_demand)
        return;
    bytes += size;
    nanoseconds += took;
    if (bytes >= NOTICE_BYTES)
        rte_notice("no-registration-cache",
                   "%s has no registration cache, so each large message is registered anew, at "
                   "%zu us a MiB: %s (SKIFF_VERBS_CACHE=off silences this)",
                   rte_self.host, (size_t)nanoseconds / 1000 / (bytes / MIB),
                   may_keep_pinned() ? "it needs Linux 5.13 and userfaultfd, which containers may "
                                       "refuse, or else buffers from MPI_Alloc_mem"
                                     : "it needs Linux 5.13, or an adapter with on-demand paging");
}

struct verbs_region *verbs_region_acquire(struct verbs_adapter *adapter, void *data, size_t size,
                                          bool incoming)
{
    struct verbs_region *region = verbs_region_keep(adapter, data, size, incoming);
    if (region)
        return region;
    uint64_t began = host_now();
    region = create_for_transfer(adapter, pages_of(data, size), incoming ? WRITABLE : 0);
    if (region)
        note_want_of_cache(adapter, size, host_now() - began);
    return region;
}
