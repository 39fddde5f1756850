/* A schedule is one rank's steps in one collective. An algorithm is ordinary code that names them
 * in order: send, receive, wait, copy, reduce. A blocking collective takes each step as it is named
 * and keeps nothing; the others record the steps, to be taken later (nbc.h). So an algorithm must
 * never look at the data.
 *
 * A rank that meets an error still takes every step, so that nobody waits for it. Empty messages
 * are never sent otherwise, and so can say "I lack the data": the error then reaches all the ranks
 * whose results depend on it. */
#pragma once

#include "mpi/coll/team.h"

/* Enough for most small collectives to need no malloc. */
enum {
    SCHEDULE_OWN_TRANSFERS = 16,
    SCHEDULE_OWN_SCRATCH = 2048,
    SCRATCH_ALIGNMENT = 16,
};

/* A call's tag is its form and a count of that form's calls, so no two forms match each other, and
 * ranks may order them differently. The first release counts blocking and immediate calls together,
 * and sets no bit for either: a pair that has such a rank in it uses that tag. */
enum {
    TAG_IMMEDIATE = 1 << 28,
    TAG_PERSISTENT = 1 << 29,
    /* The local phases of an intercommunicator's collectives share a context with coll_local's. */
    TAG_ACROSS = 1 << 30,
};

struct transfer {
    struct request request;
    struct transfer *next;
    struct schedule *schedule;
    bool receives;
    bool allocated;
};

/* Where the next scratch memory comes from. */
struct scratch_mark {
    char *next;
    char *end;
    struct chunk **following;
};

struct schedule {
    const struct teams *teams; /* the local group's */
    const struct team *across; /* the remote group, or NULL */
    struct nbc *nbc;           /* NULL if the collective blocks */
    int tag;
    int first_release_tag;

    int error; /* the first */
    bool lacks_data;
    bool used_heap;
    uint8_t own_transfers_used;
    char *cause;

    struct transfer *started;
    struct transfer *idle;
    struct chunk *chunks;
    struct scratch_mark scratch;
    struct transfer own_transfers[SCHEDULE_OWN_TRANSFERS];
    _Alignas(SCRATCH_ALIGNMENT) char own_scratch[SCHEDULE_OWN_SCRATCH];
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

static inline void schedule_take_tags(struct schedule *schedule, struct coll *coll, enum form form)
{
    uint32_t *calls = coll->teams->calls;
    uint32_t across = coll->remote ? TAG_ACROSS : 0;
    if (form == FORM_PERSISTENT) {
        schedule->tag = (int)(across | TAG_PERSISTENT | calls[form] % TAG_PERSISTENT);
        schedule->first_release_tag = schedule->tag;
    } else {
        uint32_t bit = form == FORM_IMMEDIATE ? TAG_IMMEDIATE : 0;
        uint32_t both = calls[FORM_BLOCKING] + calls[FORM_IMMEDIATE];
        schedule->tag = (int)(across | bit | calls[form] % TAG_IMMEDIATE);
        schedule->first_release_tag = (int)(across | both % TAG_PERSISTENT);
    }
    calls[form]++;
}

/* Begins a collective. One that blocks has no NBC, and ends with schedule_close. */
static inline void schedule_open(struct schedule *schedule, struct coll *coll, enum form form,
                                 struct nbc *nbc)
{
    struct teams *teams = teams_of(coll);
    schedule_take_tags(schedule, coll, form);
    schedule->teams = coll->remote ? teams_of(&teams->local) : teams;
    schedule->across = coll->remote ? &teams->all : NULL;
    schedule->nbc = nbc;
    schedule->error = MPI_SUCCESS;
    schedule->lacks_data = false;
    schedule->used_heap = false;
    schedule->own_transfers_used = 0;
    schedule->started = NULL;
    schedule->idle = NULL;
    schedule->chunks = NULL;
    schedule->scratch = (struct scratch_mark){schedule->own_scratch,
                                              schedule->own_scratch + sizeof schedule->own_scratch,
                                              &schedule->chunks};
}

/* Returns the schedule's error, having described it, and forgets it. */
int schedule_result(struct schedule *schedule);
void schedule_free_heap(struct schedule *schedule);

static inline int schedule_close(struct schedule *schedule)
{
    if (unlikely(schedule->used_heap))
        schedule_free_heap(schedule);
    return unlikely(schedule->error) ? schedule_result(schedule) : MPI_SUCCESS;
}

/* The steps. Sends and receives only start; every algorithm ends with all of them waited for. */
void schedule_send(struct schedule *schedule, const struct team *team, int member,
                   const struct span *span);
void schedule_receive(struct schedule *schedule, const struct team *team, int member,
                      const struct span *span);
void schedule_wait(struct schedule *schedule);

/* schedule_receive and then schedule_wait, but quicker. */
void schedule_await(struct schedule *schedule, const struct team *team, int member,
                    const struct span *span);

/* Fails with MPI_ERR_TRUNCATE if the data does not fit. Copying a span to itself does nothing. */
void schedule_copy(struct schedule *schedule, const struct span *from, const struct span *to);

/* Fills bytes from the packed form of data, from an offset on; or, if unpacking, the reverse. */
void schedule_pack(struct schedule *schedule, const struct span *data, size_t offset,
                   const struct span *bytes, bool unpacking);

/* See reducer_apply. A schedule uses one reducer throughout. */
void schedule_reduce_locally(struct schedule *schedule, const struct reducer *reducer,
                             const void *left, const void *right, const struct span *out);

/* Scratch memory lasts as long as the schedule. Putting back an earlier schedule->scratch lets
 * later steps use the same memory again. */
void *schedule_allocate_slowly(struct schedule *schedule, size_t size);

static inline void *schedule_allocate(struct schedule *schedule, size_t size)
{
    size = (size + SCRATCH_ALIGNMENT - 1) & -(size_t)SCRATCH_ALIGNMENT;
    if (unlikely(size > (size_t)(schedule->scratch.end - schedule->scratch.next)))
        return schedule_allocate_slowly(schedule, size);
    schedule->scratch.next += size;
    return schedule->scratch.next - size;
}

static inline struct span schedule_bytes(struct schedule *schedule, size_t size)
{
    return span_of_bytes(schedule_allocate(schedule, size), size);
}

void *schedule_allocate_elements(struct schedule *schedule, const struct span *model);

/* Scratch memory that is laid out as the model is, as an operator expects. */
static inline struct span schedule_like(struct schedule *schedule, const struct span *model)
{
    bool plain = model->layout->dense && model->layout->true_lower_bound == 0;
    void *base = likely(plain) ? schedule_allocate(schedule, span_size(model))
                               : schedule_allocate_elements(schedule, model);
    return (struct span){base, model->count, model->layout};
}
