/* One walk down a layout's tree. It keeps no state between pieces: each level finds its place by a
 * division or a binary search. */
#include "mpi/datatype/runs.h"

#include "base/compiler.h"

/* Part of a series of runs of equal size, evenly spaced. */
static void visit_series(struct run_visitor *visitor, int64_t first, size_t run, int64_t stride,
                         size_t offset, size_t size)
{
    first += (int64_t)(offset / run) * stride;
    offset %= run;
    if (offset > 0) {
        size_t part = min_size(size, run - offset);
        visitor->run(visitor, first + (int64_t)offset, part);
        first += stride;
        size -= part;
    }
    size_t count = size / run;
    if (count > 0)
        visitor->series(visitor, first, run, count, stride);
    if (size % run > 0)
        visitor->run(visitor, first + (int64_t)count * stride, size % run);
}

static void visit_elements(struct run_visitor *visitor, const struct layout *layout, int64_t base,
                           size_t offset, size_t size);

static void visit_strided(struct run_visitor *visitor, const struct layout *layout, int64_t base,
                          size_t offset, size_t size)
{
    const struct block *block = layout->blocks;
    size_t block_size = (size_t)(block->length * block->layout->size);
    base += block->displacement;
    if (block_is_run(block)) {
        visit_series(visitor, base + block->layout->true_lower_bound, block_size, layout->stride,
                     offset, size);
        return;
    }
    base += (int64_t)(offset / block_size) * layout->stride;
    for (offset %= block_size; size > 0; offset = 0) {
        size_t part = min_size(size, block_size - offset);
        visit_elements(visitor, block->layout, base, offset, part);
        base += layout->stride;
        size -= part;
    }
}

static const struct block *block_at(const struct layout *layout, size_t offset)
{
    int64_t low = 0;
    int64_t high = layout->block_count;
    while (offset > 0 && high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        if ((size_t)layout->blocks[middle].packed_offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return &layout->blocks[low];
}

static void visit_listed(struct run_visitor *visitor, const struct layout *layout, int64_t base,
                         size_t offset, size_t size)
{
    const struct block *block = block_at(layout, offset);
    for (offset -= (size_t)block->packed_offset; size > 0; offset = 0, block++) {
        const struct layout *inner = block->layout;
        size_t part = min_size(size, (size_t)(block->length * inner->size) - offset);
        int64_t start = base + block->displacement;
        if (inner->dense)
            visitor->run(visitor, start + inner->true_lower_bound + (int64_t)offset, part);
        else
            visit_elements(visitor, inner, start, offset, part);
        size -= part;
    }
}

static void visit_elements(struct run_visitor *visitor, const struct layout *layout, int64_t base,
                           size_t offset, size_t size)
{
    size_t element_size = (size_t)layout->size;
    if (layout->contiguous) {
        int64_t first = base + layout->true_lower_bound;
        if (layout->dense)
            visitor->run(visitor, first + (int64_t)offset, size);
        else
            visit_series(visitor, first, element_size, layout->extent, offset, size);
        return;
    }
    base += (int64_t)(offset / element_size) * layout->extent;
    for (offset %= element_size; size > 0; offset = 0) {
        size_t part = min_size(size, element_size - offset);
        if (layout->shape == LAYOUT_STRIDED)
            visit_strided(visitor, layout, base, offset, part);
        else
            visit_listed(visitor, layout, base, offset, part);
        base += layout->extent;
        size -= part;
    }
}

void layout_visit_runs(const struct layout *layout, size_t offset, size_t size,
                       struct run_visitor *visitor)
{
    if (size > 0)
        visit_elements(visitor, layout, 0, offset, size);
}
