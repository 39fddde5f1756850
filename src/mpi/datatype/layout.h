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
static inline void layout_hold(struct layout *layout)
{
    if (layout->destroy)
        layout->references++;
}

static inline void layout_release(struct layout *layout)
{
    if (layout->destroy && --layout->references == 0)
        layout->destroy(layout);
}

enum {
    LAYOUT_DEPTH_MAX = 4096 /* a walk takes a stack frame or two for each level */
};

/* These two describe a zeroed layout, and hold those in its blocks. They fail if it would be too
 * large or too deep. Either way, layout_clear undoes them. The list of blocks is from malloc, and
 * becomes the layout's. */
int layout_init_strided(struct layout *layout, int64_t count, int64_t stride, struct block block);
int layout_init_listed(struct layout *layout, int64_t count, struct block *blocks);
void layout_clear(struct layout *layout);

/* Gives a zeroed layout of its own to the caller, with one reference. */
struct layout *layout_create(void);

int layout_resize(struct layout *layout, int64_t lower_bound, int64_t extent);

/* Rounds the extent up as a C compiler does a struct's, unless the bounds were stated. */
int layout_pad(struct layout *layout);

/* Describes the failure of a layout whose bytes cannot be counted in 63 bits. */
int layout_too_large(void);

/* Whether a block's data is one run of bytes. */
static inline bool block_is_run(const struct block *block)
{
    return block->layout->dense || (block->length == 1 && block->layout->contiguous);
}

/* Copy size bytes of the packed form, from its byte offset on, out of or into the elements that
 * start at base. A piece may begin and end anywhere, inside a basic value too. */
void layout_pack(const struct layout *layout, const void *base, size_t offset, size_t size,
                 void *out);
void layout_unpack(const struct layout *layout, void *base, size_t offset, size_t size,
                   const void *in);

/* Copies the first size bytes of data from one arrangement to another. */
void layout_copy(const struct layout *from_layout, const void *from, const struct layout *to_layout,
                 void *to, size_t size);

/* What a message is made from or put into. */
struct span {
    void *base;
    int64_t count;
    struct layout *layout;
};

/* Returns a span of the same message in packed form. The caller frees its base. */
struct span span_pack(const struct span *span);

/* How many basic values the first size packed bytes hold, or -1 if they end inside one. */
int64_t layout_values_in(const struct layout *layout, int64_t size);

/* The reverse: the packed bytes of the first so many values, or -1 if 63 bits cannot count them. */
int64_t layout_size_of_values(const struct layout *layout, int64_t values);

/* Adds to an address. The base may be MPI_BOTTOM, which is NULL, and C forbids adding to that. */
static inline char *displace(const void *base, int64_t bytes)
{
    return (char *)((uintptr_t)base + (uintptr_t)bytes);
}
