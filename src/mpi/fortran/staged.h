/* Contiguous copies that stand in for array sections, while a call or its request lasts. Each
 * function takes a list of them, which may be empty. */
#pragma once

#include "mpi/fortran/descriptor.h"

struct staged;

/* Adds a copy to the list, and returns its bytes. */
void *staged_add(struct staged **list, const struct shape *shape, bool is_written);

/* Copies back what may have been written, and frees the list. */
void staged_finish(struct staged *list);

/* Gives the list to a request that has just been made. */
void staged_attach(struct staged *list, int request, bool is_persistent);

/* A call on requests takes their copies first, since another thread may reuse a handle as soon as
 * it is free. Afterwards it settles them: those of requests that are complete are copied back. */
struct staged *staged_take(const int *requests, int count);
void staged_settle(struct staged *list, const int *requests);

/* In between: the requests are about to start, or to be freed. */
void staged_start(struct staged *list);
struct staged *staged_abandon(struct staged *list);
