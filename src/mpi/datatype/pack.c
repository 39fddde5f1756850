/* Packing and unpacking are one walk down a layout's tree. It keeps no state between pieces: each
 * level finds its place by a division or a binary search. */
#include "base/alloc.h"
#include "base/compiler.h"
#include "mpi/datatype/layout.h"

#include <string.h>

enum {
    RELAY_SIZE = 8192 /* small enough to stay in the first-level cache */
};

/* The packed side of the walk. */
struct stream {
    char *next;
    bool unpacking;
};

static ALWAYS_INLINE void move(struct stream *stream, char *memory, size_t size)
{
    if (stream->unpacking)
        memcpy(memory, stream->next, size);
    else
        memcpy(stream->next, memory, size);
    stream->next += size;
}

static ALWAYS_INLINE void copy_runs_of(size_t run, size_t count, const char *from,
                                       int64_t from_stride, char *to, int64_t to_stride)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(to, from, run);
        from = displace(from, from_stride);
        to = displace(to, to_stride);
    }
}

/* With a constant size, a copy is one load and one store, not a call. */
static void copy_runs(size_t run, size_t count, const char *from, int64_t from_stride, char *to,
                      int64_t to_stride)
{
    switch (run) {
    case sizeof(uint8_t):
        copy_runs_of(sizeof(uint8_t), count, from, from_stride, to, to_stride);
        break;
    case sizeof(uint32_t):
        copy_runs_of(sizeof(uint32_t), count, from, from_stride, to, to_stride);
        break;
    case sizeof(uint64_t):
        copy_runs_of(sizeof(uint64_t), count, from, from_stride, to, to_stride);
        break;
    case 2 * sizeof(uint64_t):
        copy_runs_of(2 * sizeof(uint64_t), count, from, from_stride, to, to_stride);
        break;
    default:
        copy_runs_of(run, count, from, from_stride, to, to_stride);
    }
}

/* Moves part of a series of runs of equal size, evenly spaced. */
static void move_runs(struct stream *stream, char *first, size_t run, int64_t stride, size_t offset,
                      size_t size)
{
    char *memory = displace(first, (int64_t)(offset / run) * stride);
    offset %= run;
    if (offset > 0) {
        size_t part = min_size(size, run - offset);
        move(stream, memory + offset, part);
        memory = displace(memory, stride);
        size -= part;
    }
    size_t count = size / run;
    if (stream->unpacking)
        copy_runs(run, count, stream->next, (int64_t)run, memory, stride);
    else
        copy_runs(run, count, memory, stride, stream->next, (int64_t)run);
    stream->next += count * run;
    if (size % run > 0)
        move(stream, displace(memory, (int64_t)count * stride), size % run);
}

static void move_elements(struct stream *stream, const struct layout *layout, char *base,
                          size_t offset, size_t size);

static void move_strided(struct stream *stream, const struct layout *layout, char *base,
                         size_t offset, size_t size)
{
    const struct block *block = layout->blocks;
    size_t block_size = (size_t)(block->length * block->layout->size);
    base = displace(base, block->displacement);
    if (block_is_run(block)) {
        char *first = displace(base, block->layout->true_lower_bound);
        move_runs(stream, first, block_size, layout->stride, offset, size);
        return;
    }
    base = displace(base, (int64_t)(offset / block_size) * layout->stride);
    for (offset %= block_size; size > 0; offset = 0) {
        size_t part = min_size(size, block_size - offset);
        move_elements(stream, block->layout, base, offset, part);
        base = displace(base, layout->stride);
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

static void move_listed(struct stream *stream, const struct layout *layout, char *base,
                        size_t offset, size_t size)
{
    const struct block *block = block_at(layout, offset);
    for (offset -= (size_t)block->packed_offset; size > 0; offset = 0, block++) {
        const struct layout *inner = block->layout;
        size_t part = min_size(size, (size_t)(block->length * inner->size) - offset);
        char *start = displace(base, block->displacement);
        if (inner->dense)
            move(stream, displace(start, inner->true_lower_bound) + offset, part);
        else
            move_elements(stream, inner, start, offset, part);
        size -= part;
    }
}

static void move_elements(struct stream *stream, const struct layout *layout, char *base,
                          size_t offset, size_t size)
{
    size_t element_size = (size_t)layout->size;
    if (layout->contiguous) {
        char *first = displace(base, layout->true_lower_bound);
        if (layout->dense)
            move(stream, first + offset, size);
        else
            move_runs(stream, first, element_size, layout->extent, offset, size);
        return;
    }
    base = displace(base, (int64_t)(offset / element_size) * layout->extent);
    for (offset %= element_size; size > 0; offset = 0) {
        size_t part = min_size(size, element_size - offset);
        if (layout->shape == LAYOUT_STRIDED)
            move_strided(stream, layout, base, offset, part);
        else
            move_listed(stream, layout, base, offset, part);
        base = displace(base, layout->extent);
        size -= part;
    }
}

void layout_pack(const struct layout *layout, const void *base, size_t offset, size_t size,
                 void *out)
{
    struct stream stream = {.next = out};
    if (size > 0)
        move_elements(&stream, layout, (char *)base, offset, size);
}

void layout_unpack(const struct layout *layout, void *base, size_t offset, size_t size,
                   const void *in)
{
    struct stream stream = {.next = (char *)in, .unpacking = true};
    if (size > 0)
        move_elements(&stream, layout, base, offset, size);
}

static OUT_OF_LINE void relay(const struct layout *from_layout, const void *from,
                              const struct layout *to_layout, void *to, size_t size)
{
    char packed[RELAY_SIZE];
    for (size_t offset = 0; offset < size; offset += sizeof packed) {
        size_t part = min_size(size - offset, sizeof packed);
        layout_pack(from_layout, from, offset, part, packed);
        layout_unpack(to_layout, to, offset, part, packed);
    }
}

void layout_copy(const struct layout *from_layout, const void *from, const struct layout *to_layout,
                 void *to, size_t size)
{
    if (size == 0)
        return;
    const char *first_from = displace(from, from_layout->true_lower_bound);
    char *first_to = displace(to, to_layout->true_lower_bound);
    if (from_layout->dense && to_layout->dense)
        memmove(first_to, first_from, size);
    else if (from_layout->dense)
        layout_unpack(to_layout, to, 0, size, first_from);
    else if (to_layout->dense)
        layout_pack(from_layout, from, 0, size, first_to);
    else
        relay(from_layout, from, to_layout, to, size);
}

struct span span_pack(const struct span *span)
{
    size_t size = span->count * span->layout->size;
    struct span packed = {xmalloc(size + 1), (int64_t)size, &layout_byte};
    if (size > 0)
        layout_pack(span->layout, span->base, 0, size, packed.base);
    return packed;
}
