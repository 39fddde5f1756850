#include "mpi/osc/attached.h"

#include "base/alloc.h"
#include "mpi/rte/failure.h"

#include <string.h>

/* How many regions start at the address or below it. */
static size_t count_up_to(const struct attached *attached, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = attached->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (attached->regions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int attached_add(struct attached *attached, const void *base, size_t size)
{
    struct attachment region = {(uintptr_t)base, (uintptr_t)base + size};
    size_t place = count_up_to(attached, region.start);
    if (region.end < region.start)
        return failure(MPI_ERR_RMA_ATTACH, "%zu bytes at %p go past the end of memory", size, base);
    if ((place > 0 && attached->regions[place - 1].end > region.start) ||
        (place < attached->count && attached->regions[place].start < region.end))
        return failure(MPI_ERR_RMA_ATTACH,
                       "%zu bytes at %p overlap memory that is attached already", size, base);
    attached->regions = xreallocarray(attached->regions, attached->count + 1, sizeof region);
    memmove(&attached->regions[place + 1], &attached->regions[place],
            (attached->count++ - place) * sizeof region);
    attached->regions[place] = region;
    return MPI_SUCCESS;
}

int attached_remove(struct attached *attached, const void *base)
{
    size_t next = count_up_to(attached, (uintptr_t)base);
    if (next == 0 || attached->regions[next - 1].start != (uintptr_t)base)
        return failure(MPI_ERR_RMA_ATTACH, "base is %p, which has not been attached", base);
    memmove(&attached->regions[next - 1], &attached->regions[next],
            (attached->count-- - next) * sizeof *attached->regions);
    return MPI_SUCCESS;
}

void attached_clear(struct attached *attached)
{
    free(attached->regions);
    *attached = (struct attached){0};
}

bool attached_covers(const struct attached *attached, const void *base, size_t size)
{
    uintptr_t start = (uintptr_t)base;
    size_t next = count_up_to(attached, start);
    if (next == 0 || start + size < start)
        return false;
    uintptr_t end = attached->regions[next - 1].end;
    while (end < start + size && next < attached->count && attached->regions[next].start == end)
        end = attached->regions[next++].end;
    return start + size <= end;
}
