/* Windows of every flavor behind one face, so that a test is written once for all. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum flavor {
    CREATED,
    CREATED_ON_ALLOC_MEM,
    DYNAMIC,
    ALLOCATED,
    SHARED, /* last, since it is only for ranks on one host */
};

enum {
    FLAVORS_MAX = SHARED + 1,
    GUARD_BYTES = 64, /* on each side of memory that the library did not allocate */
    GUARD_VALUE = 0x5a,
};

struct window {
    MPI_Win handle;
    enum flavor flavor;
    char *memory;
    MPI_Aint size;
    MPI_Aint *addresses; /* of each rank's memory, if it is dynamic */
};

static inline const char *flavor_name(enum flavor flavor)
{
    static const char *const names[] = {"created", "created on MPI_Alloc_mem", "dynamic",
                                        "allocated", "shared"};
    return names[flavor];
}

/* How many flavors the world can have. It is collective. */
static inline enum flavor flavor_count(void)
{
    MPI_Comm host;
    int here;
    int all;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &here);
    MPI_Comm_size(MPI_COMM_WORLD, &all);
    MPI_Comm_free(&host);
    return here == all ? (enum flavor)FLAVORS_MAX : SHARED;
}

static inline void *zeroed(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    if (!memory)
        abort();
    return memory;
}

static inline char *guarded_memory(enum flavor flavor, MPI_Aint bytes)
{
    char *memory = NULL;
    if (flavor == CREATED_ON_ALLOC_MEM)
        MPI_Alloc_mem(bytes + 2 * GUARD_BYTES, MPI_INFO_NULL, &memory);
    else
        memory = zeroed((size_t)bytes + 2 * GUARD_BYTES);
    if (!memory)
        abort();
    memset(memory, GUARD_VALUE, GUARD_BYTES);
    memset(memory + GUARD_BYTES + bytes, GUARD_VALUE, GUARD_BYTES);
    return memory + GUARD_BYTES;
}

/* On return every rank's memory is zero. A dynamic window ignores the unit. */
static inline struct window window_open(enum flavor flavor, MPI_Comm comm, MPI_Aint bytes, int unit)
{
    struct window window = {.flavor = flavor, .size = bytes};
    if (flavor == ALLOCATED) {
        MPI_Win_allocate(bytes, unit, MPI_INFO_NULL, comm, &window.memory, &window.handle);
    } else if (flavor == SHARED) {
        MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, comm, &window.memory, &window.handle);
    } else if (flavor == DYNAMIC) {
        int ranks;
        MPI_Aint address;
        MPI_Comm_size(comm, &ranks);
        window.memory = guarded_memory(flavor, bytes);
        window.addresses = zeroed((size_t)ranks * sizeof address);
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window.handle);
        MPI_Win_attach(window.handle, window.memory, bytes);
        MPI_Get_address(window.memory, &address);
        MPI_Allgather(&address, 1, MPI_AINT, window.addresses, 1, MPI_AINT, comm);
    } else {
        window.memory = guarded_memory(flavor, bytes);
        MPI_Win_create(window.memory, bytes, unit, MPI_INFO_NULL, comm, &window.handle);
    }
    if (bytes)
        memset(window.memory, 0, (size_t)bytes);
    MPI_Barrier(comm);
    return window;
}

/* The displacement of a byte in a target whose unit is 1. */
static inline MPI_Aint window_at(const struct window *window, int target, MPI_Aint offset)
{
    return window->addresses ? window->addresses[target] + offset : offset;
}

/* Ends the job if anything was written just outside the window. */
static inline void window_close(struct window *window)
{
    MPI_Win_free(&window->handle);
    free(window->addresses);
    if (window->flavor == ALLOCATED || window->flavor == SHARED)
        return;
    char *start = window->memory - GUARD_BYTES;
    for (int i = 0; i < GUARD_BYTES; i++) {
        if (start[i] != GUARD_VALUE || window->memory[window->size + i] != GUARD_VALUE) {
            fprintf(stderr, "a stray write beside a window, %s\n", flavor_name(window->flavor));
            abort();
        }
    }
    if (window->flavor == CREATED_ON_ALLOC_MEM)
        MPI_Free_mem(start);
    else
        free(start);
}

/* The ranks of the world, by a bit for each. */
static inline MPI_Group group_of(unsigned members)
{
    int ranks[sizeof members * 8];
    int count = 0;
    for (int member = 0; members; member++, members >>= 1)
        if (members & 1)
            ranks[count++] = member;
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static inline void post_to(unsigned origins, int assertions, MPI_Win window)
{
    MPI_Group group = group_of(origins);
    MPI_Win_post(group, assertions, window);
    MPI_Group_free(&group);
}

static inline int start_on(unsigned targets, int assertions, MPI_Win window)
{
    MPI_Group group = group_of(targets);
    int code = MPI_Win_start(group, assertions, window);
    MPI_Group_free(&group);
    return code;
}
