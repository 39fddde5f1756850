/* The memory that is attached to a dynamic window at this rank. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct attachment {
    uintptr_t start;
    uintptr_t end;
};

/* A zeroed one is empty. */
struct attached {
    struct attachment *regions; /* in order of address */
    size_t count;
};

/* These fail if the memory overlaps what is attached, and if it is not attached. */
int attached_add(struct attached *attached, const void *base, size_t size);
int attached_remove(struct attached *attached, const void *base);
void attached_clear(struct attached *attached);

/* Whether every byte is attached, in one region or in several that touch. */
bool attached_covers(const struct attached *attached, const void *base, size_t size);
