/* Open MPI's predefined handles, which are the addresses of objects that the library exports. An
 * executable has its own copies of those that it names, so they may lie anywhere. No handle is ever
 * followed, since an argument that a call ignores may hold anything. */
#pragma once

#include "mpi/call/handle.h"

enum {
    /* The smallest object's size, so that neighbours get different slots. */
    OBJECT_SPACING = 256,
    OBJECT_SLOTS = 1024,
    /* Above all of the standard's predefined handles. */
    OBJECT_HANDLES = 1024,
};

struct object_slot {
    const void *address;
    void *handle; /* the standard's */
};

/* A hash table by address, with linear probing, and its inverse. Both are filled at load. */
extern struct object_slot object_slots[OBJECT_SLOTS];
extern void *object_addresses[OBJECT_HANDLES];

static inline size_t object_hash(const void *address)
{
    return (uintptr_t)address / OBJECT_SPACING % OBJECT_SLOTS;
}

/* Gives an empty slot if no object is there. */
struct object_slot *object_slot(const void *address);
