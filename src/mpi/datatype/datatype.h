/* Datatypes: a layout, what its values are, and what the user can ask about it. */
#pragma once

#include "mpi/datatype/layout.h"
#include "mpi/rte/failure.h"

/* The C types on which the predefined operators work. */
enum scalar {
    SCALAR_NONE,
    SCALAR_INT8,
    SCALAR_INT16,
    SCALAR_INT32,
    SCALAR_INT64,
    SCALAR_INT128,
    SCALAR_UINT8,
    SCALAR_UINT16,
    SCALAR_UINT32,
    SCALAR_UINT64,
    SCALAR_HALF,
    SCALAR_BFLOAT,
    SCALAR_FLOAT,
    SCALAR_DOUBLE,
    SCALAR_LONG_DOUBLE,
    SCALAR_QUAD,
    SCALAR_HALF_COMPLEX,
    SCALAR_FLOAT_COMPLEX,
    SCALAR_DOUBLE_COMPLEX,
    SCALAR_LONG_DOUBLE_COMPLEX,
    SCALAR_QUAD_COMPLEX,
    SCALAR_FLOAT_INT,
    SCALAR_DOUBLE_INT,
    SCALAR_LONG_INT,
    SCALAR_INT_INT,
    SCALAR_SHORT_INT,
    SCALAR_LONG_DOUBLE_INT,
    SCALAR_FLOAT_FLOAT,
    SCALAR_DOUBLE_DOUBLE,
    SCALAR_COUNT,
};

/* IEEE 754's binary128, under a name that every compiler and processor knows. */
typedef float quad __attribute__((mode(TF)));

#define DECLARE_PAIR(name, value_type, index_type)                                                 \
    struct name {                                                                                  \
        value_type value;                                                                          \
        index_type index;                                                                          \
    }

DECLARE_PAIR(float_int, float, int);
DECLARE_PAIR(double_int, double, int);
DECLARE_PAIR(long_int, long, int);
DECLARE_PAIR(int_int, int, int);
DECLARE_PAIR(short_int, short, int);
DECLARE_PAIR(long_double_int, long double, int);
DECLARE_PAIR(float_float, float, float);
DECLARE_PAIR(double_double, double, double);

/* The standard's groups of predefined types, which decide the operators that apply. */
enum family {
    FAMILY_INTEGER = 1 << 0,
    FAMILY_REAL = 1 << 1,
    FAMILY_COMPLEX = 1 << 2,
    FAMILY_LOGICAL = 1 << 3,
    FAMILY_BYTE = 1 << 4,
    FAMILY_PAIR = 1 << 5,
};

struct datatype {
    struct layout layout; /* its references count for the whole datatype */
    bool committed;
    bool predefined;
    uint8_t scalar;
    uint8_t family;
    MPI_Datatype handle;
    const char *name;      /* a predefined type's own; NULL for the others */
    struct recipe *recipe; /* how it was made; NULL if it is a named type */

    /* For the calls. These start as zero. */
    int user_references;                   /* how many times the user may yet free it */
    void (*forget)(struct datatype *type); /* called just before it is destroyed */
    char *given_name;
    void *attributes;
};

enum {
    DATATYPE_FIRST_HANDLE = 0x200,
    DATATYPE_HANDLES = 0x100,
};

extern struct datatype *const datatype_table[DATATYPE_HANDLES];

/* The type that a predefined handle names; NULL for any other, and for MPI_DATATYPE_NULL. */
static inline struct datatype *datatype_predefined(MPI_Datatype handle)
{
    uintptr_t index = (uintptr_t)handle - DATATYPE_FIRST_HANDLE;
    return likely(index < DATATYPE_HANDLES) ? datatype_table[index] : NULL;
}

/* The datatype to which a layout belongs. Every basic layout inside a datatype has one. */
static inline const struct datatype *datatype_of(const struct layout *layout)
{
    return container_of(layout, const struct datatype, layout);
}

static inline struct datatype *datatype_hold(struct datatype *type)
{
    layout_hold(&type->layout);
    return type;
}

static inline void datatype_release(struct datatype *type)
{
    layout_release(&type->layout);
}

/* The predefined pair of these two types, or NULL. */
struct datatype *datatype_pair_of(const struct datatype *value, const struct datatype *index);

/* Convert count elements to and from external32, in which each takes layout.external_size bytes. */
void datatype_pack_external(const struct datatype *type, const void *base, int64_t count,
                            void *out);
void datatype_unpack_external(const struct datatype *type, void *base, int64_t count,
                              const void *in);

/* The same for so many bytes of external32, which end with a whole value. */
void datatype_unpack_external_part(const struct datatype *type, void *base, int64_t size,
                                   const void *in);
