/* Elements of the predefined types as plain numbers, and what each operator makes of two. Nothing
 * here needs its memory aligned. */
#pragma once

#include <float.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum storage {
    AS_UINT8,
    AS_INT16,
    AS_INT32,
    AS_INT64,
    AS_FLOAT,
    AS_DOUBLE,
    AS_LONG_DOUBLE,
};

struct base {
    const char *name;
    MPI_Datatype handle;
    enum storage storage;
    int extent;
    int index_at; /* where a pair has its int, or 0 */
};

struct value {
    double number;
    int index;
};

enum {
    LONG_DOUBLE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double), /* the rest is padding */
    EXTENT_MAX = 2 * sizeof(long double),
    BASES = 11,
};

static inline const struct base *base_at(int which)
{
    static const struct base bases[BASES] = {
        {"unsigned char", MPI_UNSIGNED_CHAR, AS_UINT8, 1, 0},
        {"short", MPI_SHORT, AS_INT16, 2, 0},
        {"int", MPI_INT, AS_INT32, 4, 0},
        {"int64_t", MPI_INT64_T, AS_INT64, 8, 0},
        {"float", MPI_FLOAT, AS_FLOAT, 4, 0},
        {"double", MPI_DOUBLE, AS_DOUBLE, 8, 0},
        {"long double", MPI_LONG_DOUBLE, AS_LONG_DOUBLE, sizeof(long double), 0},
        {"short and int", MPI_SHORT_INT, AS_INT16, 8, 4},
        {"two ints", MPI_2INT, AS_INT32, 8, 4},
        {"double and int", MPI_DOUBLE_INT, AS_DOUBLE, 16, 8},
        {"long double and int", MPI_LONG_DOUBLE_INT, AS_LONG_DOUBLE, EXTENT_MAX, EXTENT_MAX / 2},
    };
    return &bases[which];
}

static inline bool is_integer(const struct base *base)
{
    return base->storage <= AS_INT64 && !base->index_at;
}

union stored {
    uint8_t uint8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    float single;
    double twofold;
    long double extended;
};

static inline size_t stored_bytes(const struct base *base)
{
    static const size_t sizes[] = {1, 2, 4, 8, 4, 8, LONG_DOUBLE_BYTES};
    return sizes[base->storage];
}

static inline struct value value_load(const struct base *base, const char *at)
{
    union stored stored = {.extended = 0};
    struct value value = {0};
    memcpy(&stored, at, stored_bytes(base));
    if (base->index_at)
        memcpy(&value.index, at + base->index_at, sizeof value.index);
    value.number = base->storage == AS_UINT8    ? stored.uint8
                   : base->storage == AS_INT16  ? stored.int16
                   : base->storage == AS_INT32  ? stored.int32
                   : base->storage == AS_INT64  ? (double)stored.int64
                   : base->storage == AS_FLOAT  ? stored.single
                   : base->storage == AS_DOUBLE ? stored.twofold
                                                : (double)stored.extended;
    return value;
}

/* An integer wraps, and padding is left alone. */
static inline void value_store(const struct base *base, char *at, struct value value)
{
    int64_t whole = (int64_t)value.number;
    union stored stored = {.int64 = whole};
    if (base->storage == AS_UINT8)
        stored.uint8 = (uint8_t)whole;
    else if (base->storage == AS_INT16)
        stored.int16 = (int16_t)whole;
    else if (base->storage == AS_INT32)
        stored.int32 = (int32_t)whole;
    else if (base->storage == AS_FLOAT)
        stored.single = (float)value.number;
    else if (base->storage == AS_DOUBLE)
        stored.twofold = value.number;
    else if (base->storage == AS_LONG_DOUBLE)
        stored.extended = value.number;
    memcpy(at, &stored, stored_bytes(base));
    if (base->index_at)
        memcpy(at + base->index_at, &value.index, sizeof value.index);
}

/* Returns the first of some elements that differs, or -1. The holes of a pair count, since they are
 * no part of its type; the padding of a long double does not. */
static inline long first_difference(const struct base *base, const char *got, const char *expected,
                                    long count)
{
    if (memcmp(got, expected, (size_t)(count * base->extent)) == 0)
        return -1;
    for (long at = 0; at < count * base->extent; at++) {
        if (got[at] == expected[at])
            continue;
        size_t byte = (size_t)(at % base->extent);
        if (base->storage != AS_LONG_DOUBLE || byte < LONG_DOUBLE_BYTES ||
            byte >= sizeof(long double))
            return at / base->extent;
    }
    return -1;
}

static inline double integers_combined(MPI_Op op, int64_t old, int64_t term)
{
    return (double)(op == MPI_BAND   ? old & term
                    : op == MPI_BOR  ? old | term
                    : op == MPI_BXOR ? old ^ term
                    : op == MPI_LAND ? old && term
                    : op == MPI_LOR  ? old || term
                                     : !old != !term);
}

static inline struct value values_combined(MPI_Op op, struct value old, struct value term)
{
    if (op == MPI_NO_OP || op == MPI_REPLACE)
        return op == MPI_NO_OP ? old : term;
    if (op == MPI_SUM || op == MPI_PROD)
        return (struct value){op == MPI_SUM ? old.number + term.number : old.number * term.number,
                              0};
    if (op != MPI_MAX && op != MPI_MIN && op != MPI_MAXLOC && op != MPI_MINLOC)
        return (struct value){integers_combined(op, (int64_t)old.number, (int64_t)term.number), 0};
    if (old.number == term.number)
        return old.index < term.index ? old : term;
    return (old.number > term.number) == (op == MPI_MAX || op == MPI_MAXLOC) ? old : term;
}
