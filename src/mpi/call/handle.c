#include "mpi/call/handle.h"

#include "base/alloc.h"
#include "mpi/rte/rte.h"

#include <string.h>

/* Static, so that the reserved handles cost only the pages that are touched. */
static struct handle_slot first_slots[HANDLE_SENT + 256];

struct handle_slot *handle_slots = first_slots;
size_t handle_count = HANDLE_SENT + 1;

static size_t capacity = COUNT_OF(first_slots);

/* Freed handles queue up, so that a stale one stays invalid for as long as it can. */
static uint32_t oldest_unused;
static uint32_t newest_unused;

static void grow(void)
{
    if (capacity == HANDLE_LIMIT)
        rte_abort(1, "67 million MPI objects exist at once; free requests, types and the like");
    capacity = min_size(2 * capacity, HANDLE_LIMIT);
    if (handle_slots != first_slots) {
        handle_slots = xreallocarray(handle_slots, capacity, sizeof *handle_slots);
        return;
    }
    handle_slots = xcalloc(capacity, sizeof *handle_slots);
    memcpy(handle_slots, first_slots, sizeof first_slots);
}

void handle_define(enum handle_kind kind, const void *handle, void *object)
{
    *handle_slot(handle) = (struct handle_slot){.object = object, .kind = kind};
}

void *handle_add(enum handle_kind kind, void *object)
{
    size_t index = oldest_unused;
    if (index) {
        oldest_unused = handle_slots[index].next_unused;
    } else {
        if (handle_count == capacity)
            grow();
        index = handle_count++;
    }
    void *handle = handle_from_int((int)index);
    handle_define(kind, handle, object);
    return handle;
}

void handle_remove(const void *handle)
{
    uint32_t index = (uint32_t)handle_to_int(handle);
    handle_define(HANDLE_UNUSED, handle, NULL);
    if (index <= HANDLE_SENT)
        return;
    if (oldest_unused)
        handle_slots[newest_unused].next_unused = index;
    else
        oldest_unused = index;
    newest_unused = index;
}

void handle_visit(enum handle_kind kind, void (*visit)(void *object))
{
    for (size_t index = 0; index < handle_count; index++)
        if (handle_slots[index].kind == kind)
            visit(handle_slots[index].object);
}
