/* The predefined datatypes. Fortran's have the sizes that its compilers use by default. */
#include "mpi/datatype/datatype.h"

#include <limits.h>

_Static_assert(sizeof(long) == 8 && sizeof(long double) == 16, "the sizes below are LP64's");

#define SCALAR_CHAR (CHAR_MIN < 0 ? SCALAR_INT8 : SCALAR_UINT8)
#define FAMILY_NONE 0

/* clang-format off */

/* Name, handle, size, size in external32, scalar, family. */
#define BASIC_TYPES(X) \
    X(AINT, 0x201, 8, 8, INT64, INTEGER) \
    X(COUNT, 0x202, 8, 8, INT64, INTEGER) \
    X(OFFSET, 0x203, 8, 8, INT64, INTEGER) \
    X(PACKED, 0x207, 1, 1, NONE, NONE) \
    X(SHORT, 0x208, 2, 2, INT16, INTEGER) \
    X(INT, 0x209, 4, 4, INT32, INTEGER) \
    X(LONG, 0x20a, 8, 4, INT64, INTEGER) \
    X(LONG_LONG_INT, 0x20b, 8, 8, INT64, INTEGER) \
    X(UNSIGNED_SHORT, 0x20c, 2, 2, UINT16, INTEGER) \
    X(UNSIGNED, 0x20d, 4, 4, UINT32, INTEGER) \
    X(UNSIGNED_LONG, 0x20e, 8, 4, UINT64, INTEGER) \
    X(UNSIGNED_LONG_LONG, 0x20f, 8, 8, UINT64, INTEGER) \
    X(FLOAT, 0x210, 4, 4, FLOAT, REAL) \
    X(C_COMPLEX, 0x212, 8, 8, FLOAT_COMPLEX, COMPLEX) \
    X(CXX_FLOAT_COMPLEX, 0x213, 8, 8, FLOAT_COMPLEX, COMPLEX) \
    X(DOUBLE, 0x214, 8, 8, DOUBLE, REAL) \
    X(C_DOUBLE_COMPLEX, 0x216, 16, 16, DOUBLE_COMPLEX, COMPLEX) \
    X(CXX_DOUBLE_COMPLEX, 0x217, 16, 16, DOUBLE_COMPLEX, COMPLEX) \
    X(LOGICAL, 0x218, 4, 4, INT32, LOGICAL) \
    X(INTEGER, 0x219, 4, 4, INT32, INTEGER) \
    X(REAL, 0x21a, 4, 4, FLOAT, REAL) \
    X(COMPLEX, 0x21b, 8, 8, FLOAT_COMPLEX, COMPLEX) \
    X(DOUBLE_PRECISION, 0x21c, 8, 8, DOUBLE, REAL) \
    X(DOUBLE_COMPLEX, 0x21d, 16, 16, DOUBLE_COMPLEX, COMPLEX) \
    X(CHARACTER, 0x21e, 1, 1, INT8, INTEGER) \
    X(LONG_DOUBLE, 0x220, 16, 16, LONG_DOUBLE, REAL) \
    X(C_LONG_DOUBLE_COMPLEX, 0x224, 32, 32, LONG_DOUBLE_COMPLEX, COMPLEX) \
    X(CXX_LONG_DOUBLE_COMPLEX, 0x225, 32, 32, LONG_DOUBLE_COMPLEX, COMPLEX) \
    X(C_BOOL, 0x238, 1, 1, UINT8, LOGICAL) \
    X(CXX_BOOL, 0x239, 1, 1, UINT8, LOGICAL) \
    X(WCHAR, 0x23c, 4, 2, NONE, NONE) \
    X(INT8_T, 0x240, 1, 1, INT8, INTEGER) \
    X(UINT8_T, 0x241, 1, 1, UINT8, INTEGER) \
    X(CHAR, 0x243, 1, 1, CHAR, INTEGER) \
    X(SIGNED_CHAR, 0x244, 1, 1, INT8, INTEGER) \
    X(UNSIGNED_CHAR, 0x245, 1, 1, UINT8, INTEGER) \
    X(BYTE, 0x247, 1, 1, UINT8, BYTE) \
    X(INT16_T, 0x248, 2, 2, INT16, INTEGER) \
    X(UINT16_T, 0x249, 2, 2, UINT16, INTEGER) \
    X(INT32_T, 0x250, 4, 4, INT32, INTEGER) \
    X(UINT32_T, 0x251, 4, 4, UINT32, INTEGER) \
    X(INT64_T, 0x258, 8, 8, INT64, INTEGER) \
    X(UINT64_T, 0x259, 8, 8, UINT64, INTEGER) \
    X(LOGICAL1, 0x2c0, 1, 1, INT8, LOGICAL) \
    X(INTEGER1, 0x2c1, 1, 1, INT8, INTEGER) \
    X(LOGICAL2, 0x2c8, 2, 2, INT16, LOGICAL) \
    X(INTEGER2, 0x2c9, 2, 2, INT16, INTEGER) \
    X(REAL2, 0x2ca, 2, 2, HALF, REAL) \
    X(LOGICAL4, 0x2d0, 4, 4, INT32, LOGICAL) \
    X(INTEGER4, 0x2d1, 4, 4, INT32, INTEGER) \
    X(REAL4, 0x2d2, 4, 4, FLOAT, REAL) \
    X(COMPLEX4, 0x2d3, 4, 4, HALF_COMPLEX, COMPLEX) \
    X(LOGICAL8, 0x2d8, 8, 8, INT64, LOGICAL) \
    X(INTEGER8, 0x2d9, 8, 8, INT64, INTEGER) \
    X(REAL8, 0x2da, 8, 8, DOUBLE, REAL) \
    X(COMPLEX8, 0x2db, 8, 8, FLOAT_COMPLEX, COMPLEX) \
    X(LOGICAL16, 0x2e0, 16, 16, INT128, LOGICAL) \
    X(INTEGER16, 0x2e1, 16, 16, INT128, INTEGER) \
    X(REAL16, 0x2e2, 16, 16, QUAD, REAL) \
    X(COMPLEX16, 0x2e3, 16, 16, DOUBLE_COMPLEX, COMPLEX) \
    X(COMPLEX32, 0x2eb, 32, 32, QUAD_COMPLEX, COMPLEX)

/* The same for MPICH's own. Their handles are ours, at the end of the standard's range. */
#define EXTENSION_TYPES(X) \
    X(C_FLOAT16, 0x2fe, 2, 2, HALF, REAL) \
    X(BFLOAT16, 0x2ff, 2, 2, BFLOAT, REAL)

/* Name, handle, struct, size in external32, scalar, and the types of the value and the index. */
#define PAIR_TYPES(X) \
    X(FLOAT_INT, 0x228, float_int, 8, FLOAT_INT, FLOAT, INT) \
    X(DOUBLE_INT, 0x229, double_int, 12, DOUBLE_INT, DOUBLE, INT) \
    X(LONG_INT, 0x22a, long_int, 8, LONG_INT, LONG, INT) \
    X(2INT, 0x22b, int_int, 8, INT_INT, INT, INT) \
    X(SHORT_INT, 0x22c, short_int, 6, SHORT_INT, SHORT, INT) \
    X(LONG_DOUBLE_INT, 0x22d, long_double_int, 20, LONG_DOUBLE_INT, LONG_DOUBLE, INT) \
    X(2REAL, 0x230, float_float, 8, FLOAT_FLOAT, REAL, REAL) \
    X(2DOUBLE_PRECISION, 0x231, double_double, 16, DOUBLE_DOUBLE, DOUBLE_PRECISION, DOUBLE_PRECISION) \
    X(2INTEGER, 0x232, int_int, 8, INT_INT, INTEGER, INTEGER)

/* clang-format on */

#define DEFINE_VALUE(PREFIX, NAME, number, bytes, external_bytes, SCALAR, FAMILY)                  \
    static struct datatype type_##NAME = {                                                         \
        .layout =                                                                                  \
            {                                                                                      \
                .size = (bytes),                                                                   \
                .extent = (bytes),                                                                 \
                .true_extent = (bytes),                                                            \
                .dense = true,                                                                     \
                .contiguous = true,                                                                \
                .alignment = (bytes) / (1 + (FAMILY_##FAMILY == FAMILY_COMPLEX)),                  \
                .values = 1,                                                                       \
                .external_size = (external_bytes),                                                 \
            },                                                                                     \
        .committed = true,                                                                         \
        .predefined = true,                                                                        \
        .scalar = SCALAR_##SCALAR,                                                                 \
        .family = FAMILY_##FAMILY,                                                                 \
        .handle = (MPI_Datatype)(number),                                                          \
        .name = PREFIX #NAME,                                                                      \
    };

#define DEFINE_BASIC(...) DEFINE_VALUE("MPI_", __VA_ARGS__)
#define DEFINE_EXTENSION(...) DEFINE_VALUE("MPIX_", __VA_ARGS__)

#define VALUE_SIZE(pair) sizeof(((struct pair *)NULL)->value)
#define INDEX_SIZE(pair) sizeof(((struct pair *)NULL)->index)

#define DEFINE_PAIR(NAME, number, pair, external_bytes, SCALAR, VALUE, INDEX)                      \
    static struct block blocks_##NAME[] = {                                                        \
        {0, 1, &type_##VALUE.layout, 0},                                                           \
        {offsetof(struct pair, index), 1, &type_##INDEX.layout, VALUE_SIZE(pair)},                 \
    };                                                                                             \
    static struct datatype type_##NAME = {                                                         \
        .layout =                                                                                  \
            {                                                                                      \
                .size = VALUE_SIZE(pair) + INDEX_SIZE(pair),                                       \
                .extent = sizeof(struct pair),                                                     \
                .true_extent = offsetof(struct pair, index) + INDEX_SIZE(pair),                    \
                .dense = sizeof(struct pair) == VALUE_SIZE(pair) + INDEX_SIZE(pair),               \
                .contiguous = offsetof(struct pair, index) == VALUE_SIZE(pair),                    \
                .shape = LAYOUT_LISTED,                                                            \
                .alignment = _Alignof(struct pair),                                                \
                .depth = 1,                                                                        \
                .values = 2,                                                                       \
                .external_size = (external_bytes),                                                 \
                .block_count = 2,                                                                  \
                .blocks = blocks_##NAME,                                                           \
            },                                                                                     \
        .committed = true,                                                                         \
        .predefined = true,                                                                        \
        .scalar = SCALAR_##SCALAR,                                                                 \
        .family = FAMILY_PAIR,                                                                     \
        .handle = MPI_##NAME,                                                                      \
        .name = "MPI_" #NAME,                                                                      \
    };

BASIC_TYPES(DEFINE_BASIC)
EXTENSION_TYPES(DEFINE_EXTENSION)
PAIR_TYPES(DEFINE_PAIR)

/* A handle is a pointer, so C cannot use it as an index here: hence the numbers above. */
#define ENTRY(NAME, number, ...) [(number)-DATATYPE_FIRST_HANDLE] = &type_##NAME,

struct datatype *const datatype_table[DATATYPE_HANDLES] = {BASIC_TYPES(ENTRY) EXTENSION_TYPES(ENTRY)
                                                               PAIR_TYPES(ENTRY)};

struct datatype *datatype_pair_of(const struct datatype *value, const struct datatype *index)
{
    for (int i = 0; i < DATATYPE_HANDLES; i++) {
        struct datatype *pair = datatype_table[i];
        if (pair && pair->family == FAMILY_PAIR &&
            pair->layout.blocks[0].layout == &value->layout &&
            pair->layout.blocks[1].layout == &index->layout)
            return pair;
    }
    return NULL;
}
