/* Under MPI_THREAD_MULTIPLE another thread may free an object while a call that uses it waits or
 * polls. So there, the check that finds an object holds it, and the entry point lets go of all that
 * its call has held. A body needs no holds of its own. */
#pragma once

#include "mpi/call/handle.h"
#include "mpi/progress/lock.h"

/* This thread's, newest first. Calls nest, through the user's callbacks. */
extern _Thread_local struct hold *holds;

/* Takes over a reference to the object, and gives it to release when the call ends. */
void hold_for_call(enum handle_kind kind, const void *handle, void *object,
                   void (*release)(void *object));

/* The object that a handle named when this thread looked it up, or NULL. */
void *hold_find(enum handle_kind kind, const void *handle);

OUT_OF_LINE void holds_release_some(const struct hold *outer);

/* Ends a call, given what holds was at its start. */
static inline void holds_release_to(const struct hold *outer)
{
    if (unlikely(holds != outer))
        holds_release_some(outer);
}
