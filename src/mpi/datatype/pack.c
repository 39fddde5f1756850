/* Packing and unpacking: copies between a layout's runs and consecutive bytes. */
#include "base/alloc.h"
#include "base/compiler.h"
#include "mpi/datatype/runs.h"

#include <string.h>

enum {
    RELAY_SIZE = 8192 /* small enough to stay in the first-level cache */
};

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

struct packer {
    struct run_visitor visitor;
    const void *base;
    char *next; /* in the packed form */
};

/* Takes the next so many packed bytes. */
static char *advance(struct run_visitor *visitor, size_t size)
{
    struct packer *packer = container_of(visitor, struct packer, visitor);
    packer->next += size;
    return packer->next - size;
}

static char *memory_at(struct run_visitor *visitor, int64_t displacement)
{
    return displace(container_of(visitor, struct packer, visitor)->base, displacement);
}

static void pack_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    memcpy(advance(visitor, size), memory_at(visitor, displacement), size);
}

static void unpack_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    memcpy(memory_at(visitor, displacement), advance(visitor, size), size);
}

static void pack_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                        size_t count, int64_t stride)
{
    copy_runs(size, count, memory_at(visitor, displacement), stride, advance(visitor, size * count),
              (int64_t)size);
}

static void unpack_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                          size_t count, int64_t stride)
{
    copy_runs(size, count, advance(visitor, size * count), (int64_t)size,
              memory_at(visitor, displacement), stride);
}

void layout_pack(const struct layout *layout, const void *base, size_t offset, size_t size,
                 void *out)
{
    struct packer packer = {{pack_run, pack_series}, base, out};
    layout_visit_runs(layout, offset, size, &packer.visitor);
}

void layout_unpack(const struct layout *layout, void *base, size_t offset, size_t size,
                   const void *in)
{
    struct packer packer = {{unpack_run, unpack_series}, base, (char *)in};
    layout_visit_runs(layout, offset, size, &packer.visitor);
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
