/* The table that turns handles into objects. A handle is its own index, in the standard ABI's
 * pointer types; one that is made here also fits MPICH's integers, and is none of its constants. */
#pragma once

#include "mpi/rte/failure.h"

#include <stdbool.h>
#include <stdint.h>

enum handle_kind {
    HANDLE_UNUSED,
    HANDLE_COMM,
    HANDLE_DATATYPE,
    HANDLE_ERRHANDLER,
    HANDLE_FILE,
    HANDLE_GROUP,
    HANDLE_INFO,
    HANDLE_KEYVAL,
    HANDLE_MESSAGE,
    HANDLE_OP,
    HANDLE_REQUEST,
    HANDLE_SESSION,
    HANDLE_WIN,
    HANDLE_KINDS,
};

enum {
    /* The request of every send that was over before its call returned. The standard reserves all
     * handles below it. */
    HANDLE_SENT = 4096,
    HANDLE_LIMIT = 1 << 26,
};

#define REQUEST_SENT ((MPI_Request)handle_from_int(HANDLE_SENT)) /* it has no operation */

struct handle_slot {
    void *object;
    uint32_t kind;
    uint32_t next_unused;
};

extern struct handle_slot *handle_slots;
extern size_t handle_count;

static inline void *handle_from_int(int number)
{
    return (void *)(intptr_t)number; /* NOLINT(performance-no-int-to-ptr): the ABI's own form */
}

static inline int handle_to_int(const void *handle)
{
    return (int)(intptr_t)handle;
}

static inline struct handle_slot *handle_slot(const void *handle)
{
    return &handle_slots[(uintptr_t)handle];
}

/* Any value at all may be asked about. */
static inline bool handle_is(enum handle_kind kind, const void *handle)
{
    return likely((uintptr_t)handle < handle_count) && likely(handle_slot(handle)->kind == kind);
}

/* Returns NULL unless the handle names an object of this kind. */
static inline void *handle_find(enum handle_kind kind, const void *handle)
{
    return handle_is(kind, handle) ? handle_slot(handle)->object : NULL;
}

/* Returns a new handle. The table owns no object. At HANDLE_LIMIT it ends the job. */
void *handle_add(enum handle_kind kind, void *object);

/* Gives a predefined handle its object. */
void handle_define(enum handle_kind kind, const void *handle, void *object);

void handle_remove(const void *handle);

/* Visits every object of a kind. The visitor may remove handles. */
void handle_visit(enum handle_kind kind, void (*visit)(void *object));
