/* A plan is one rank's part in one collective. An algorithm is ordinary code that names its steps
 * in order: send, receive, wait, copy, reduce. A blocking collective takes each step as it is named
 * and keeps nothing; the others write the steps into a schedule, to be taken later. So an algorithm
 * must never look at the data.
 *
 * A rank that meets an error still takes every step, so that nobody waits for it. Empty messages
 * are never sent otherwise, and so can say "my data is spoilt": the error then reaches all the
 * ranks whose results depend on it. */
#pragma once

#include "mpi/coll/team.h"

/* Enough for most small collectives to need no malloc. */
enum {
    PLAN_OWN_TRANSFERS = 16,
    PLAN_OWN_SCRATCH = 2048,
    SCRATCH_ALIGNMENT = 16,
};

struct transfer {
    struct request request;
    struct transfer *next;
    struct plan *plan;
    bool receives;
    bool allocated;
};

/* Where the next scratch memory comes from. */
struct scratch_mark {
    char *next;
    char *end;
    struct chunk **following;
};

struct plan {
    const struct teams *teams; /* the local group's */
    const struct team *across; /* the remote group, or NULL */
    struct schedule *schedule; /* NULL if the collective blocks */
    int tag;

    int error; /* the first */
    bool spoilt;
    bool used_heap;
    uint8_t own_transfers_used;
    char *cause;

    struct transfer *started;
    struct transfer *idle;
    struct chunk *chunks;
    struct scratch_mark scratch;
    struct transfer own_transfers[PLAN_OWN_TRANSFERS];
    _Alignas(SCRATCH_ALIGNMENT) char own_scratch[PLAN_OWN_SCRATCH];
};

static inline size_t span_size(const struct span *span)
{
    return (size_t)(span->count * span->layout->size);
}

static inline struct span span_of_bytes(const void *bytes, size_t size)
{
    return (struct span){(void *)bytes, (int64_t)size, &layout_byte};
}

/* So many elements of a span, from the given one on. */
static inline struct span span_part(const struct span *span, int64_t first, int64_t count)
{
    return (struct span){displace(span->base, first * span->layout->extent), count, span->layout};
}

/* Begins a collective. With no schedule it blocks, and ends with plan_close. */
static inline void plan_open(struct plan *plan, struct coll *coll, struct schedule *schedule,
                             bool persistent)
{
    struct teams *teams = teams_of(coll);
    uint32_t number = persistent ? teams->persistent_calls++ : teams->calls++;
    plan->tag = (int)(teams->tag_bits | (persistent * TAG_PERSISTENT) | (number & teams->tag_mask));
    plan->teams = coll->remote ? teams_of(&teams->local) : teams;
    plan->across = coll->remote ? &teams->all : NULL;
    plan->schedule = schedule;
    plan->error = MPI_SUCCESS;
    plan->spoilt = false;
    plan->used_heap = false;
    plan->own_transfers_used = 0;
    plan->started = NULL;
    plan->idle = NULL;
    plan->chunks = NULL;
    plan->scratch = (struct scratch_mark){
        plan->own_scratch, plan->own_scratch + sizeof plan->own_scratch, &plan->chunks};
}

/* Returns the plan's error, having described it, and forgets it. */
int plan_result(struct plan *plan);
void plan_free_heap(struct plan *plan);

static inline int plan_close(struct plan *plan)
{
    if (unlikely(plan->used_heap))
        plan_free_heap(plan);
    return unlikely(plan->error) ? plan_result(plan) : MPI_SUCCESS;
}

/* The steps. Sends and receives only start; every algorithm ends with all of them waited for. */
void plan_send(struct plan *plan, const struct team *team, int member, const struct span *span);
void plan_receive(struct plan *plan, const struct team *team, int member, const struct span *span);
void plan_wait(struct plan *plan);

/* plan_receive and then plan_wait, but quicker. */
void plan_await(struct plan *plan, const struct team *team, int member, const struct span *span);

/* Fails with MPI_ERR_TRUNCATE if the data does not fit. Copying a span to itself does nothing. */
void plan_copy(struct plan *plan, const struct span *from, const struct span *to);

/* Fills bytes from the packed form of data, from an offset on; or, if unpacking, the reverse. */
void plan_pack(struct plan *plan, const struct span *data, size_t offset, const struct span *bytes,
               bool unpacking);

/* See reducer_apply. A plan uses one reducer throughout. */
void plan_reduce_locally(struct plan *plan, const struct reducer *reducer, const void *left,
                         const void *right, const struct span *out);

/* Scratch memory lasts as long as the plan. Putting back an earlier plan->scratch lets later steps
 * use the same memory again. */
void *plan_allocate_slowly(struct plan *plan, size_t size);

static inline void *plan_allocate(struct plan *plan, size_t size)
{
    size = (size + SCRATCH_ALIGNMENT - 1) & -(size_t)SCRATCH_ALIGNMENT;
    if (unlikely(size > (size_t)(plan->scratch.end - plan->scratch.next)))
        return plan_allocate_slowly(plan, size);
    plan->scratch.next += size;
    return plan->scratch.next - size;
}

static inline struct span plan_bytes(struct plan *plan, size_t size)
{
    return span_of_bytes(plan_allocate(plan, size), size);
}

void *plan_allocate_elements(struct plan *plan, const struct span *model);

/* Scratch memory that is laid out as the model is, as an operator expects. */
static inline struct span plan_like(struct plan *plan, const struct span *model)
{
    bool plain = model->layout->dense && model->layout->true_lower_bound == 0;
    void *base =
        likely(plain) ? plan_allocate(plan, span_size(model)) : plan_allocate_elements(plan, model);
    return (struct span){base, model->count, model->layout};
}
