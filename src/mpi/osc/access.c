#include "mpi/osc/access.h"

#include "mpi/call/check.h"

#include <inttypes.h>

enum {
    STAGE_SIZE = 8192
};

int reach_check(const struct reach *reach, struct dimensions dimensions, int rank, int64_t *offset)
{
    int64_t low;
    int64_t high;
    if (!__builtin_mul_overflow(reach->displacement, dimensions.unit, offset) &&
        !__builtin_add_overflow(*offset, reach->low, &low) &&
        !__builtin_add_overflow(*offset, reach->high, &high) && low >= 0 && high <= dimensions.size)
        return MPI_SUCCESS;
    long double start = (long double)reach->displacement * dimensions.unit;
    return failure(MPI_ERR_RMA_RANGE,
                   "the access at target_disp %" PRId64
                   " is to bytes %.0Lf to %.0Lf of rank %d's window, which has %" PRId64,
                   reach->displacement, start + reach->low, start + reach->high - 1, rank,
                   dimensions.size);
}

/* Finds where one byte is. */
struct locator {
    struct run_visitor visitor;
    int64_t displacement;
};

static void locate_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    (void)size;
    container_of(visitor, struct locator, visitor)->displacement = displacement;
}

void access_visit(const struct access *access, size_t offset, size_t size,
                  struct run_visitor *visitor)
{
    if (!access->update || access->update->element->layout.dense) {
        layout_visit_runs(access->layout, offset, size, visitor);
        return;
    }
    /* A pair's first value has more than one byte, so that byte is never a series. */
    struct locator locator = {.visitor.run = locate_run};
    size_t width = (size_t)access->update->element->layout.size;
    for (size_t end = offset + size; offset < end; offset += width) {
        layout_visit_runs(access->layout, offset, 1, &locator.visitor);
        visitor->run(visitor, locator.displacement, width);
    }
}

struct updater {
    struct run_visitor visitor;
    const struct update *update;
    const struct sites *sites;
    struct site *site;
    char *base;
    const char *operand; /* these two advance, unless they are NULL */
    char *old;
};

static void update_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    struct updater *updater = container_of(visitor, struct updater, visitor);
    update_apply(updater->update, updater->sites, updater->site,
                 displace(updater->base, displacement), updater->operand, updater->old, size);
    updater->operand = updater->operand ? updater->operand + size : NULL;
    updater->old = updater->old ? updater->old + size : NULL;
}

static void update_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                          size_t count, int64_t stride)
{
    for (size_t i = 0; i < count; i++)
        update_run(visitor, displacement + (int64_t)i * stride, size);
}

static bool is_packed(const struct span *span)
{
    return !span || span->layout->dense;
}

/* A place in the packed form of a span that is packed already, or is NULL. */
static char *packed_at(const struct span *span, size_t offset)
{
    return span ? displace(span->base, span->layout->true_lower_bound + (int64_t)offset) : NULL;
}

/* The origin's buffers pass through the stack unless they are packed. */
static void update_runs(const struct access *access, const struct sites *sites, struct site *site,
                        char *base)
{
    struct updater updater = {{update_run, update_series}, access->update, sites, site, base, 0, 0};
    const struct span *given = access->given;
    const struct span *fetched = access->fetched;
    alignas(max_align_t) char operand[STAGE_SIZE];
    char old[STAGE_SIZE];
    size_t step = is_packed(given) && is_packed(fetched)
                      ? access->size
                      : whole_elements(access->update, STAGE_SIZE);
    for (size_t done = 0; done < access->size; done += step) {
        size_t part = min_size(step, access->size - done);
        updater.operand = is_packed(given) ? packed_at(given, done) : operand;
        updater.old = is_packed(fetched) ? packed_at(fetched, done) : old;
        if (!is_packed(given))
            layout_pack(given->layout, given->base, done, part, operand);
        access_visit(access, done, part, &updater.visitor);
        if (!is_packed(fetched))
            layout_unpack(fetched->layout, fetched->base, done, part, old);
    }
}

int access_directly(const struct access *access, const struct sites *sites, struct site *site)
{
    int64_t offset;
    TRY(reach_check(&access->reach, site->dimensions, access->rank, &offset));
    char *base = displace(site_base(site), offset);
    const struct span *given = access->given;
    const struct span *fetched = access->fetched;
    if (access->update)
        update_runs(access, sites, site, base);
    else if (given)
        layout_copy(given->layout, given->base, access->layout, base, access->size);
    else
        layout_copy(access->layout, base, fetched->layout, fetched->base, access->size);
    return MPI_SUCCESS;
}
