#include "mpi/call/hold.h"

#include "base/alloc.h"

struct hold {
    struct hold *older;
    enum handle_kind kind;
    const void *handle;
    void *object;
    void (*release)(void *object);
};

_Thread_local struct hold *holds;

/* Shared by all threads, under the lock. */
static struct hold *spares;

void hold_for_call(enum handle_kind kind, const void *handle, void *object,
                   void (*release)(void *object))
{
    struct hold *hold = spares ? spares : xcalloc(1, sizeof *hold);
    spares = hold->older;
    *hold = (struct hold){holds, kind, handle, object, release};
    holds = hold;
}

void *hold_find(enum handle_kind kind, const void *handle)
{
    for (const struct hold *hold = holds; hold; hold = hold->older)
        if (hold->kind == kind && hold->handle == handle)
            return hold->object;
    return NULL;
}

void holds_release_some(const struct hold *outer)
{
    while (holds != outer) {
        struct hold *hold = holds;
        holds = hold->older;
        hold->release(hold->object);
        hold->older = spares;
        spares = hold;
    }
}
