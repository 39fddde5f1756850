/* Random datatypes that hold a given number of elements of one predefined type, each with a model
 * of where its elements lie. The model asks the library only for the predefined type's extent.
 *
 * All chance comes from tap_random, so ranks that call random_seed alike make the same types. */
#pragma once

#include "lib/tap.h"

#include <mpi.h>

/* What a type promises of its elements, however many copies of it follow each other. */
enum arrangement {
    OVERLAPPING, /* nothing, so it is only for reading */
    DISJOINT,    /* no two share a place */
    MONOTONIC,   /* each lies after the last, and none before offset 0, as in a filetype */
};

/* Every offset is in bytes, and a multiple of the predefined type's extent. */
struct random_type {
    MPI_Datatype handle;
    int count;         /* the copies of the handle that hold all the elements */
    long elements;     /* in all the copies */
    MPI_Aint *offsets; /* of each element, in the order of the type map */
    MPI_Aint low;      /* where the lowest element starts */
    MPI_Aint high;     /* and where the highest ends */
    MPI_Aint lower_bound;
    MPI_Aint extent; /* of one copy */
    bool resized;    /* its bounds, or those of a part, do not follow from the elements */
    bool derived;
};

enum {
    RANDOM_DEPTH = 3,
    RANDOM_BLOCKS = 40,
    RANDOM_FIELDS = 4,
    RANDOM_DIMENSIONS = 3,
    /* Neither high - low, nor count * extent, nor the size of any offset, is more than that of
     * RANDOM_SPREAD * elements + RANDOM_SLACK elements. */
    RANDOM_SPREAD = 4,
    RANDOM_SLACK = 64,
};

/* Starts the sequence that TEST_SEED and the salt name. */
static inline void random_seed(uint64_t salt)
{
    const char *seed = getenv("TEST_SEED");
    tap.random = seed ? strtoull(seed, NULL, 0) : 1;
    tap.random = tap_random(UINT64_MAX) + salt;
    tap.random = tap_random(UINT64_MAX);
}

static inline long random_between(long least, long most)
{
    return least + (long)tap_random((uint64_t)(most - least + 1));
}

static inline int random_divisor(long number)
{
    long divisor = random_between(1, number < 12 ? number : 12);
    while (divisor > 1 && number % divisor)
        divisor--;
    return (int)(tap_random(2) ? divisor : number / divisor);
}

static inline void random_type_free(struct random_type *type)
{
    if (type->derived)
        MPI_Type_free(&type->handle);
    free(type->offsets);
}

/* The rest is private, down to random_type_single. */

struct type_wish {
    MPI_Datatype base;
    MPI_Aint unit; /* its extent */
    enum arrangement arrangement;
    int depth;
};

static inline struct random_type type_grow(struct type_wish wish, long elements);

static inline struct random_type type_begin(long room)
{
    MPI_Aint *offsets = calloc((size_t)room + 1, sizeof *offsets);
    if (!offsets)
        abort();
    return (struct random_type){.count = 1, .offsets = offsets, .derived = true};
}

/* Adds to the model some copies of a part, one after another from an offset. */
static inline void type_add(struct random_type *type, const struct random_type *part,
                            MPI_Aint offset, long copies)
{
    for (; copies > 0; copies--, offset += part->extent) {
        bool first = type->elements == 0;
        MPI_Aint upper_bound = type->lower_bound + type->extent;
        if (first || offset + part->lower_bound + part->extent > upper_bound)
            upper_bound = offset + part->lower_bound + part->extent;
        if (first || offset + part->lower_bound < type->lower_bound)
            type->lower_bound = offset + part->lower_bound;
        type->extent = upper_bound - type->lower_bound;
        if (first || offset + part->low < type->low)
            type->low = offset + part->low;
        if (first || offset + part->high > type->high)
            type->high = offset + part->high;
        for (long i = 0; i < part->elements; i++)
            type->offsets[type->elements++] = offset + part->offsets[i];
    }
    type->resized |= part->resized;
}

static inline void type_set_bounds(struct random_type *type, MPI_Aint lower_bound, MPI_Aint extent)
{
    type->lower_bound = lower_bound;
    type->extent = extent;
    type->resized = true;
}

static inline void type_resize(struct random_type *type, MPI_Aint lower_bound, MPI_Aint extent)
{
    MPI_Datatype old = type->handle;
    MPI_Type_create_resized(old, lower_bound, extent, &type->handle);
    MPI_Type_free(&old);
    type_set_bounds(type, lower_bound, extent);
}

/* Often none, since blocks that abut are where a library may wrongly see one run, or two. */
static inline int type_gap(void)
{
    return tap_random(2) ? 0 : (int)random_between(1, 3);
}

/* Chooses where blocks of these widths start. */
static inline void type_place(struct type_wish wish, int blocks, const MPI_Aint *widths,
                              MPI_Aint *starts)
{
    int order[RANDOM_BLOCKS] = {0};
    bool shuffled = wish.arrangement != MONOTONIC && tap_random(2);
    for (int i = 0; i < blocks; i++) {
        int other = shuffled ? (int)random_between(0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    MPI_Aint next = wish.arrangement == MONOTONIC ? 0 : -type_gap();
    for (int i = 0; i < blocks; i++) {
        next += type_gap() - (wish.arrangement == OVERLAPPING ? type_gap() : 0);
        starts[order[i]] = next;
        next += widths[order[i]];
    }
}

/* Each of these makes a type from some copies of a part, and adds them to the model. */

static inline void type_contiguous(struct type_wish wish, const struct random_type *part,
                                   int copies, struct random_type *type)
{
    (void)wish;
    if (copies == 1 && tap_random(2))
        MPI_Type_dup(part->handle, &type->handle);
    else
        MPI_Type_contiguous(copies, part->handle, &type->handle);
    type_add(type, part, 0, copies);
}

static inline void type_resized(struct type_wish wish, const struct random_type *part, int copies,
                                struct random_type *type)
{
    type_contiguous(wish, part, copies, type);
    MPI_Aint span = (type->high - type->low) / wish.unit;
    MPI_Aint extent = wish.arrangement == OVERLAPPING ? random_between(1, span) : span;
    MPI_Aint lower_bound = wish.arrangement == MONOTONIC ? 0 : random_between(-2, 2);
    type_resize(type, lower_bound * wish.unit, (extent + type_gap()) * wish.unit);
}

static inline void type_vector(struct type_wish wish, const struct random_type *part, int copies,
                               struct random_type *type)
{
    bool in_bytes = tap_random(2);
    MPI_Aint step = in_bytes ? wish.unit : part->extent;
    int length = random_divisor(copies);
    MPI_Aint stride = length * part->extent / step + type_gap();
    if (wish.arrangement == OVERLAPPING && tap_random(2))
        stride = random_between(0, stride);
    if (wish.arrangement != MONOTONIC && tap_random(4) == 0)
        stride = -stride;
    if (in_bytes)
        MPI_Type_create_hvector(copies / length, length, stride * step, part->handle,
                                &type->handle);
    else
        MPI_Type_vector(copies / length, length, (int)stride, part->handle, &type->handle);
    for (int i = 0; i < copies / length; i++)
        type_add(type, part, i * stride * step, length);
}

static inline void type_indexed(struct type_wish wish, const struct random_type *part, int copies,
                                struct random_type *type)
{
    bool in_bytes = tap_random(2);
    bool one_length = tap_random(2);
    MPI_Aint step = in_bytes ? wish.unit : part->extent;
    int blocks = (int)random_between(1, tap_random(4) ? 4 : RANDOM_BLOCKS);
    while (one_length && copies % blocks)
        blocks--;
    int lengths[RANDOM_BLOCKS] = {0};
    MPI_Aint widths[RANDOM_BLOCKS] = {0};
    for (int i = 0, rest = copies; i < blocks; rest -= lengths[i++]) {
        lengths[i] = rest / (blocks - i);
        if (!one_length && i < blocks - 1)
            lengths[i] = (int)random_between(0, 2 * lengths[i]);
        widths[i] = lengths[i] * part->extent / step;
    }
    MPI_Aint offsets[RANDOM_BLOCKS] = {0};
    int indices[RANDOM_BLOCKS] = {0};
    type_place(wish, blocks, widths, offsets);
    for (int i = 0; i < blocks; i++) {
        indices[i] = (int)offsets[i];
        offsets[i] *= step;
        type_add(type, part, offsets[i], lengths[i]);
    }
    if (in_bytes && one_length)
        MPI_Type_create_hindexed_block(blocks, lengths[0], offsets, part->handle, &type->handle);
    else if (in_bytes)
        MPI_Type_create_hindexed(blocks, lengths, offsets, part->handle, &type->handle);
    else if (one_length)
        MPI_Type_create_indexed_block(blocks, lengths[0], indices, part->handle, &type->handle);
    else
        MPI_Type_indexed(blocks, lengths, indices, part->handle, &type->handle);
}

/* A matrix by columns, whose copies interleave without overlapping. */
static inline void type_transposed(struct type_wish wish, const struct random_type *part,
                                   int copies, struct random_type *type)
{
    int columns = wish.arrangement == MONOTONIC ? 1 : random_divisor(copies);
    int rows = copies / columns;
    struct random_type column = type_begin(rows * part->elements);
    MPI_Type_vector(rows, 1, columns, part->handle, &column.handle);
    for (int row = 0; row < rows; row++)
        type_add(&column, part, row * columns * part->extent, 1);
    type_resize(&column, 0, part->extent);
    type_contiguous(wish, &column, columns, type);
    type_resize(type, 0, copies * part->extent);
    random_type_free(&column);
}

/* One dimension of an array, from which runs of indices are taken at even intervals. */
struct type_axis {
    int size;
    int taken;
    int first;
    int run;
    int interval;
};

static inline void type_add_array(struct random_type *type, const struct random_type *part,
                                  int copies, const struct type_axis *axes, int dimensions,
                                  int order)
{
    MPI_Aint stride = 0;
    for (int copy = 0; copy < copies; copy++) {
        MPI_Aint offset = 0;
        stride = part->extent;
        for (int i = 0, rest = copy; i < dimensions; i++) {
            struct type_axis axis = axes[order == MPI_ORDER_C ? dimensions - 1 - i : i];
            int nth = rest % axis.taken;
            offset += (axis.first + nth / axis.run * axis.interval + nth % axis.run) * stride;
            stride *= axis.size;
            rest /= axis.taken;
        }
        type_add(type, part, offset, 1);
    }
    type_set_bounds(type, 0, stride);
}

static inline void type_subarray(struct type_wish wish, const struct random_type *part, int copies,
                                 struct random_type *type)
{
    (void)wish;
    int dimensions = (int)random_between(1, RANDOM_DIMENSIONS);
    int order = tap_random(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    struct type_axis axes[RANDOM_DIMENSIONS];
    int sizes[RANDOM_DIMENSIONS];
    int taken[RANDOM_DIMENSIONS];
    int starts[RANDOM_DIMENSIONS];
    for (int i = 0, rest = copies; i < dimensions; rest /= taken[i++]) {
        taken[i] = i == dimensions - 1 ? rest : random_divisor(rest);
        sizes[i] = taken[i] + type_gap();
        starts[i] = (int)random_between(0, sizes[i] - taken[i]);
        axes[i] = (struct type_axis){sizes[i], taken[i], starts[i], taken[i], 0};
    }
    MPI_Type_create_subarray(dimensions, sizes, taken, starts, order, part->handle, &type->handle);
    type_add_array(type, part, copies, axes, dimensions, order);
}

static inline void type_darray(struct type_wish wish, const struct random_type *part, int copies,
                               struct random_type *type)
{
    (void)wish;
    int dimensions = (int)random_between(1, RANDOM_DIMENSIONS);
    int order = tap_random(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    struct type_axis axes[RANDOM_DIMENSIONS];
    int sizes[RANDOM_DIMENSIONS];
    int distributions[RANDOM_DIMENSIONS];
    int arguments[RANDOM_DIMENSIONS];
    int grid[RANDOM_DIMENSIONS];
    int processes = 1;
    int process = 0;
    for (int i = 0, rest = copies; i < dimensions; rest /= axes[i++].taken) {
        int taken = i == dimensions - 1 ? rest : random_divisor(rest);
        bool cyclic = tap_random(2);
        int run = cyclic ? random_divisor(taken) : taken;
        grid[i] = (int)random_between(1, 2);
        sizes[i] = taken * grid[i];
        distributions[i] = cyclic ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
        arguments[i] = cyclic ? run : MPI_DISTRIBUTE_DFLT_DARG;
        int place = (int)random_between(0, grid[i] - 1);
        axes[i] = (struct type_axis){sizes[i], taken, place * run, run, run * grid[i]};
        processes *= grid[i];
        process = process * grid[i] + place;
    }
    MPI_Type_create_darray(processes, process, dimensions, sizes, distributions, arguments, grid,
                           order, part->handle, &type->handle);
    type_add_array(type, part, copies, axes, dimensions, order);
}

static inline void type_struct(struct type_wish wish, long elements, struct random_type *type)
{
    struct random_type parts[RANDOM_FIELDS];
    MPI_Datatype handles[RANDOM_FIELDS];
    int lengths[RANDOM_FIELDS];
    MPI_Aint widths[RANDOM_FIELDS] = {0};
    MPI_Aint offsets[RANDOM_FIELDS] = {0};
    int fields = 0;
    for (long rest = elements; rest > 0; fields++) {
        long share = fields == RANDOM_FIELDS - 1 ? rest : random_between(1, rest);
        lengths[fields] = random_divisor(share);
        parts[fields] = type_grow(wish, share / lengths[fields]);
        handles[fields] = parts[fields].handle;
        widths[fields] = lengths[fields] * parts[fields].extent / wish.unit;
        rest -= share;
    }
    type_place(wish, fields, widths, offsets);
    for (int i = 0; i < fields; i++) {
        offsets[i] = offsets[i] * wish.unit - parts[i].low;
        type_add(type, &parts[i], offsets[i], lengths[i]);
    }
    MPI_Type_create_struct(fields, lengths, offsets, handles, &type->handle);
    for (int i = 0; i < fields; i++)
        random_type_free(&parts[i]);
    /* Libraries disagree on the bounds of a struct of which only some fields were resized. */
    if (type->resized)
        type_resize(type, type->low, type->high - type->low);
}

static inline struct random_type type_grow(struct type_wish wish, long elements)
{
    static void (*const makers[])(struct type_wish, const struct random_type *, int,
                                  struct random_type *) = {
        type_contiguous, type_resized,    type_vector,   type_vector, type_indexed,
        type_indexed,    type_transposed, type_subarray, type_darray,
    };
    enum {
        MAKERS = sizeof makers / sizeof *makers
    };
    struct random_type type = type_begin(elements);
    if (elements == 1 && (wish.depth <= 0 || tap_random(2))) {
        type.handle = wish.base;
        type.elements = 1;
        type.high = type.extent = wish.unit;
        type.derived = false;
        return type;
    }
    wish.depth--;
    uint64_t choice = wish.depth < 0 ? 0 : tap_random(MAKERS + 2);
    if (choice >= MAKERS) {
        type_struct(wish, elements, &type);
        return type;
    }
    int copies = wish.depth <= 0 ? (int)elements : random_divisor(elements);
    struct random_type part = type_grow(wish, elements / copies);
    makers[choice](wish, &part, copies, &type);
    random_type_free(&part);
    return type;
}

static inline struct random_type type_finish(MPI_Datatype base, long elements, int count,
                                             enum arrangement arrangement, int depth)
{
    struct type_wish wish = {.base = base, .arrangement = arrangement, .depth = depth};
    MPI_Aint ignored;
    MPI_Type_get_extent(base, &ignored, &wish.unit);
    MPI_Aint most = (RANDOM_SPREAD * elements + RANDOM_SLACK) * wish.unit;
    for (;;) {
        struct random_type one = type_grow(wish, count ? elements / count : 1);
        struct random_type all = type_begin(elements);
        type_add(&all, &one, 0, count);
        free(one.offsets);
        all.handle = one.handle;
        all.derived = one.derived;
        all.lower_bound = one.lower_bound;
        all.extent = one.extent;
        all.count = count;
        if (all.high - all.low <= most && count * all.extent <= most && all.high <= most &&
            -all.low <= most) {
            if (all.derived)
                MPI_Type_commit(&all.handle);
            return all;
        }
        random_type_free(&all);
    }
}

/* These return a committed type, for random_type_free. */

/* Its count is 1, as for a filetype, so it needs at least one element. Element n of a tiling is at
 * n / elements * extent + offsets[n % elements]. */
static inline struct random_type random_type_single(MPI_Datatype base, long elements,
                                                    enum arrangement arrangement)
{
    return type_finish(base, elements, 1, arrangement, (int)random_between(1, RANDOM_DEPTH));
}

/* Its count is random too, and 0 if there are no elements. */
static inline struct random_type random_type(MPI_Datatype base, long elements,
                                             enum arrangement arrangement)
{
    int count = elements ? random_divisor(elements) : 0;
    return type_finish(base, elements, count, arrangement, (int)random_between(1, RANDOM_DEPTH));
}

/* The predefined type itself, with a model like the others'. */
static inline struct random_type plain_type(MPI_Datatype base, long elements)
{
    return type_finish(base, elements, (int)elements, MONOTONIC, 0);
}
