/* memcpy for the paths where a call into the C library costs more than the copy. */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* With a size of 0, either pointer may be NULL. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t size)
{
    /* Two moves that may overlap cover each range of sizes. */
    if (size - 8 <= 8) {
        memcpy(to, from, 8);
        memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
    } else if (size - 4 <= 4) {
        memcpy(to, from, 4);
        memcpy((char *)to + size - 4, (const char *)from + size - 4, 4);
    } else if (size) {
        memcpy(to, from, size);
    }
}
