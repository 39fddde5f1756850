/* Where the bytes of a datatype lie in memory, and how they are packed into a message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct layout {
    int64_t size; /* bytes of data in one element */
    int64_t lower_bound;
    int64_t extent;
    int64_t true_lower_bound;
    int64_t true_extent;
    /* Any number of elements is one run of bytes, in order, from base + true_lower_bound. */
    bool dense;
    int references;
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
