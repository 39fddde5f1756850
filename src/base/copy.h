/* memcpy for the paths where a call into the C library costs more than the copy. */
#pragma once

#include "base/compiler.h"

#include <string.h>

enum {
    FEW_BYTES = 32
};

/* Copies up to FEW_BYTES. Two moves that may overlap cover each range of sizes. */
static ALWAYS_INLINE void copy_few_bytes(void *to, const void *from, size_t size)
{
    char *out = to;
    const char *in = from;
    if (likely(size - 8 <= 8)) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size > 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
}

/* With a size of 0, either pointer may be NULL. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t size)
{
    if (likely(size <= FEW_BYTES))
        copy_few_bytes(to, from, size);
    else
        memcpy(to, from, size);
}
