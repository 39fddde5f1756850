/* Reads what gfortran and flang pass for an argument of assumed rank. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    RANK_MAX = 15
};

/* Where an array's bytes are: runs of one size, along dimensions of which the first is fastest. A
 * contiguous array has no dimensions. */
struct shape {
    char *address;
    size_t run;
    int rank;
    struct dimension {
        ptrdiff_t extent;
        ptrdiff_t stride; /* in bytes */
    } dimensions[RANK_MAX];
};

void descriptor_read(const void *descriptor, struct shape *shape);
size_t descriptor_element_size(const void *descriptor);

static inline void *descriptor_address(const void *descriptor)
{
    return *(void *const *)descriptor;
}

size_t shape_size(const struct shape *shape);

/* Copies between the array and as many bytes that are packed. */
void shape_copy(const struct shape *shape, char *packed, bool unpack);
