/* The table of this process's contexts. Private to pml/. */
#pragma once

#include "mpi/pml/flow.h"

/* Contexts recently looked up, by a few bits of their ids. */
enum {
    CONTEXT_CACHE_SIZE = 64
};
extern struct context *context_cache[CONTEXT_CACHE_SIZE];

/* Returns the context with this id. If there is none, it makes one with no roster, to hold what
 * comes early. */
SLOW_PATH struct context *context_look_up(uint64_t id);

static inline struct context *context_find(uint64_t id)
{
    struct context *context = context_cache[id % CONTEXT_CACHE_SIZE];
    return likely(context && context->id == id) ? context : context_look_up(id);
}

/* Calls visit for every context, with or without a roster. It must not create or free one. */
void context_for_each(void (*visit)(struct context *context, void *argument), void *argument);

/* Whether no RTS on this context will ever be received, because this process is leaving it. */
bool context_refuses(const struct context *context, const struct flow *flow);

/* Sets contexts_closing, and refuses the RTSs that wait. */
void contexts_begin_closing(void);

/* Whether this process is finalizing. */
extern bool contexts_closing;
