/* Where the bytes of a datatype lie in memory, and how they are packed into a message.
 *
 * A layout is a tree as large as the arguments that described it, however much data it spans. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum layout_shape {
    LAYOUT_BASIC,   /* one value */
    LAYOUT_STRIDED, /* one block, repeated at even steps */
    LAYOUT_LISTED,  /* blocks that are each described */
};

/* Some elements of another layout, each one extent after the last. */
struct block {
    int64_t displacement;
    int64_t length;
    struct layout *layout;
    int64_t packed_offset; /* the bytes of data in the blocks before it */
};

struct layout {
    int64_t size; /* bytes of data in one element */
    int64_t lower_bound;
    int64_t extent;
    int64_t true_lower_bound;
    int64_t true_extent;
    /* Any number of elements is one run of bytes, in order, from base + true_lower_bound. */
    bool dense;
    bool contiguous; /* the same is true of one element */
    bool resized;    /* the bounds were stated, and so outrank those of data beside it */
    uint8_t shape;
    int references;
    int alignment;
    int depth;

    int64_t values;        /* basic values in one element */
    int64_t external_size; /* bytes in one element in external32 */
    int64_t block_count;   /* none of them is empty */
    int64_t stride;
    struct block *blocks; /* just one if strided */

    /* Frees whatever holds the layout. Predefined ones have none. */
    void (*destroy)(struct layout *layout);
};

extern struct layout layout_byte;

/* An operation holds its layout until it ends, because the user may free the datatype. */
void layout_hold(struct layout *layout);
void layout_release(struct layout *layout);

/* Copy size bytes of the packed form, from its byte offset on, out of or into the elements that
 * start at base. A piece may begin and end anywhere, inside a basic value too. */
void layout_pack(const struct layout *layout, const void *base, size_t offset, size_t size,
                 void *out);
void layout_unpack(const struct layout *layout, void *base, size_t offset, size_t size,
                   const void *in);

/* Copies the first size bytes of data from one arrangement to another. */
void layout_copy(const struct layout *from_layout, const void *from, const struct layout *to_layout,
                 void *to, size_t size);

/* How many basic values the first size packed bytes hold, or -1 if they end inside one. */
int64_t layout_values_in(const struct layout *layout, int64_t size);

/* How many packed bytes the first so many basic values fill. */
int64_t layout_size_of_values(const struct layout *layout, int64_t values);

/* Adds to an address. The base may be MPI_BOTTOM, which is NULL, and C forbids adding to that. */
static inline char *displace(const void *base, int64_t bytes)
{
    return (char *)((uintptr_t)base + (uintptr_t)bytes); // NOLINT(performance-no-int-to-ptr)
}
