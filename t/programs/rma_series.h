/* Random one-sided operations, and their effect on a model of the target's memory.
 *
 * A series is a few operations of one origin on one slice of a target's window, which nobody else
 * touches in that epoch. Every rank draws every series alike and updates its model; the origin
 * alone makes the calls, and checks what they fetch. */
#pragma once

#include "random_types.h"
#include "rma_values.h"
#include "rma_window.h"

enum {
    STEPS_MAX = 3,
    SERIES_MAX = 16,  /* in an epoch */
    UNIT_MAX = 8,     /* every unit of displacement divides it */
    FILL_PERIOD = 251 /* elements; a prime, so that it hides no stride */
};

enum kind {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    FETCH_AND_OP, /* these two are for one element */
    COMPARE_AND_SWAP,
};

struct series {
    int origin;
    int target;
    const struct base *base;
    long elements; /* of each operation */
    MPI_Aint start;
    long room;   /* the elements of the slice */
    char *model; /* of the target's whole window */
    int unit;    /* the target's */
};

/* An origin's buffer, and the type that selects from it. */
struct buffer {
    struct random_type type;
    char *memory;
    long room;
};

struct operation {
    const struct series *series;
    enum kind kind;
    MPI_Op op;
    struct random_type target;
    MPI_Aint offset; /* in the window, of the target type's origin */
    struct buffer data;
    struct buffer result;
    char *expected; /* what the result's memory must become */
    char compared[EXTENT_MAX];
};

static inline long room_for(long elements)
{
    return RANDOM_SPREAD * elements + RANDOM_SLACK + UNIT_MAX;
}

/* They are small enough that no series overflows an int, and no float is a zero with a sign. */
static inline struct value random_value(const struct base *base)
{
    long number = base->storage > AS_INT64 ? random_between(1, 100) : random_between(-100, 100);
    bool is_zero = is_integer(base) && tap_random(4) == 0;
    return (struct value){is_zero ? 0 : (double)number, (int)tap_random(1000)};
}

static inline void fill_randomly(const struct base *base, char *memory, long count)
{
    size_t bytes = (size_t)(count * base->extent);
    size_t done = (size_t)((count < FILL_PERIOD ? count : FILL_PERIOD) * base->extent);
    memset(memory, (int)tap_random(256), done);
    for (size_t at = 0; at < done; at += (size_t)base->extent)
        value_store(base, memory + at, random_value(base));
    for (; done < bytes; done *= 2)
        memcpy(memory + done, memory, done < bytes - done ? done : bytes - done);
}

static inline MPI_Op random_op(const struct base *base)
{
    const MPI_Op pairs[] = {MPI_REPLACE, MPI_MAXLOC, MPI_MINLOC};
    const MPI_Op numbers[] = {MPI_REPLACE, MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND,
                              MPI_BOR,     MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    return base->index_at ? pairs[tap_random(3)] : numbers[tap_random(is_integer(base) ? 11 : 5)];
}

static inline bool fetches(enum kind kind)
{
    return kind != PUT && kind != ACCUMULATE;
}

static inline struct random_type type_for(const struct operation *operation, long elements,
                                          enum arrangement arrangement)
{
    MPI_Datatype base = operation->series->base->handle;
    if (operation->kind >= FETCH_AND_OP || tap_random(2))
        return plain_type(base, elements);
    return random_type(base, elements, arrangement);
}

static inline struct buffer buffer_for(const struct operation *operation, bool is_used,
                                       enum arrangement arrangement)
{
    const struct base *base = operation->series->base;
    struct buffer buffer = {
        .type = type_for(operation, is_used ? operation->series->elements : 0, arrangement)};
    buffer.room = (buffer.type.high - buffer.type.low) / base->extent;
    buffer.memory = zeroed((size_t)(buffer.room * base->extent));
    fill_randomly(base, buffer.memory, buffer.room);
    return buffer;
}

static inline void apply_to_model(struct operation *operation)
{
    const struct series *series = operation->series;
    const struct base *base = series->base;
    const struct random_type *data = &operation->data.type;
    const struct random_type *result = &operation->result.type;
    for (long i = 0; i < series->elements; i++) {
        char *at = series->model + operation->offset + operation->target.offsets[i];
        struct value old = value_load(base, at);
        if (fetches(operation->kind))
            value_store(base, operation->expected + (result->offsets[i] - result->low), old);
        if (operation->kind == COMPARE_AND_SWAP) {
            bool matches = tap_random(2);
            value_store(base, operation->compared, (struct value){old.number + !matches, 0});
            if (!matches)
                continue;
        }
        if (operation->op == MPI_NO_OP)
            continue;
        const char *term = operation->data.memory + (data->offsets[i] - data->low);
        value_store(base, at, values_combined(operation->op, old, value_load(base, term)));
    }
}

/* The op is for the kinds that take one. The model is updated at once. */
static inline void operation_draw(struct operation *operation, const struct series *series,
                                  enum kind kind, MPI_Op op)
{
    if (kind == PUT || kind == COMPARE_AND_SWAP)
        op = MPI_REPLACE;
    else if (kind == GET || (kind != ACCUMULATE && tap_random(4) == 0))
        op = MPI_NO_OP;
    *operation = (struct operation){.series = series, .kind = kind, .op = op};
    operation->target = type_for(operation, series->elements, kind == GET ? OVERLAPPING : DISJOINT);
    operation->data = buffer_for(operation, op != MPI_NO_OP, OVERLAPPING);
    operation->result = buffer_for(operation, fetches(kind), DISJOINT);
    size_t bytes = (size_t)(operation->result.room * series->base->extent);
    operation->expected = memcpy(zeroed(bytes), operation->result.memory, bytes);

    operation->offset = series->start - operation->target.low;
    while (operation->offset < 0 || operation->offset % series->unit)
        operation->offset += series->base->extent;
    apply_to_model(operation);
}

/* With a request, it uses that form if the kind has one. */
static inline void operation_call(const struct operation *operation, const struct window *window,
                                  MPI_Request *request)
{
    int peer = operation->series->target;
    MPI_Aint at = window_at(window, peer, operation->offset / operation->series->unit);
    const struct random_type *target = &operation->target;
    const struct random_type *data = &operation->data.type;
    const struct random_type *result = &operation->result.type;
    const char *from = operation->data.memory - data->low;
    char *into = operation->result.memory - result->low;
    MPI_Op op = operation->op;
    MPI_Win win = window->handle;
    enum kind kind = operation->kind;
#define DATA from, data->count, data->handle
#define RESULT into, result->count, result->handle
#define TARGET peer, at, target->count, target->handle
    if (kind == PUT)
        request ? MPI_Rput(DATA, TARGET, win, request) : MPI_Put(DATA, TARGET, win);
    else if (kind == GET)
        request ? MPI_Rget(RESULT, TARGET, win, request) : MPI_Get(RESULT, TARGET, win);
    else if (kind == ACCUMULATE)
        request ? MPI_Raccumulate(DATA, TARGET, op, win, request)
                : MPI_Accumulate(DATA, TARGET, op, win);
    else if (kind == GET_ACCUMULATE)
        request ? MPI_Rget_accumulate(DATA, RESULT, TARGET, op, win, request)
                : MPI_Get_accumulate(DATA, RESULT, TARGET, op, win);
    else if (kind == FETCH_AND_OP)
        MPI_Fetch_and_op(from, into, target->handle, peer, at, op, win);
    else
        MPI_Compare_and_swap(from, operation->compared, into, target->handle, peer, at, win);
}

/* A program may free its types as soon as it has made the call. */
static inline void operation_free_types(struct operation *operation)
{
    random_type_free(&operation->target);
    random_type_free(&operation->data.type);
    random_type_free(&operation->result.type);
}

/* The data is wiped, so a library that reads it later gives the target wrong values. */
static inline void operation_free_buffers(struct operation *operation)
{
    explicit_bzero(operation->data.memory,
                   (size_t)(operation->data.room * operation->series->base->extent));
    free(operation->data.memory);
    free(operation->result.memory);
    free(operation->expected);
}
