/* The predefined operators: one loop for each operator and C type. */
#include "mpi/datatype/half.h"
#include "mpi/datatype/op.h"

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;
typedef _Complex float quad_complex __attribute__((mode(TC)));

enum {
    BATCH_BYTES = 32 /* one AVX2 register */
};

#ifdef __x86_64__
#define WIDE_VECTORS __attribute__((target("avx2")))
#define have_wide_vectors() __builtin_cpu_supports("avx2")
#else
#define WIDE_VECTORS
#define have_wide_vectors() true
#endif

/* The result may be one of the operands, so restrict would be untrue. */
#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

#define SUM(a, b) ((a) + (b))
#define PROD(a, b) ((a) * (b))
#define WRAPPING_PROD(a, b) (1U * (a) * (b)) /* or two shorts would overflow as ints */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define BAND(a, b) ((a) & (b))
#define BOR(a, b) ((a) | (b))
#define BXOR(a, b) ((a) ^ (b))
#define LAND(a, b) (((a) != 0) & ((b) != 0))
#define LOR(a, b) (((a) | (b)) != 0)
#define LXOR(a, b) (((a) != 0) ^ ((b) != 0))

#define HALF_SUM(a, b) half_narrow(half_widen(a) + half_widen(b))
#define HALF_PROD(a, b) half_narrow(half_widen(a) * half_widen(b))
#define HALF_MIN(a, b) (half_widen(a) < half_widen(b) ? (a) : (b))
#define HALF_MAX(a, b) (half_widen(a) > half_widen(b) ? (a) : (b))
#define BFLOAT_SUM(a, b) bfloat_narrow(bfloat_widen(a) + bfloat_widen(b))
#define BFLOAT_PROD(a, b) bfloat_narrow(bfloat_widen(a) * bfloat_widen(b))
#define BFLOAT_MIN(a, b) (bfloat_widen(a) < bfloat_widen(b) ? (a) : (b))
#define BFLOAT_MAX(a, b) (bfloat_widen(a) > bfloat_widen(b) ? (a) : (b))

#define PLAIN(name, type, OPERATOR)                                                                \
    static void name(const void *left, const void *right, void *out, size_t count)                 \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((type *)out)[i] = (type)OPERATOR(((const type *)left)[i], ((const type *)right)[i]);  \
    }

/* A loop of fixed length, which the compiler turns into a few vector instructions. */
#define BATCHED(name, type, OPERATOR)                                                              \
    static void name(const type *left, const type *right, type *out, size_t count)                 \
    {                                                                                              \
        enum {                                                                                     \
            LANES = BATCH_BYTES / sizeof(type)                                                     \
        };                                                                                         \
        for (size_t i = 0; i < count; i += LANES) {                                                \
            INDEPENDENT_ITERATIONS                                                                 \
            for (size_t lane = 0; lane < LANES; lane++)                                            \
                out[i + lane] = (type)OPERATOR(left[i + lane], right[i + lane]);                   \
        }                                                                                          \
    }

#define VECTOR(name, type, OPERATOR)                                                               \
    PLAIN(name##_plain, type, OPERATOR)                                                            \
    BATCHED(name##_narrow, type, OPERATOR)                                                         \
    WIDE_VECTORS BATCHED(name##_wide, type, OPERATOR) static void name(                            \
        const void *left, const void *right, void *out, size_t count)                              \
    {                                                                                              \
        size_t batched = count - count % (BATCH_BYTES / sizeof(type));                             \
        name##_plain((const type *)left + batched, (const type *)right + batched,                  \
                     (type *)out + batched, count - batched);                                      \
        if (batched > 0)                                                                           \
            (have_wide_vectors() ? name##_wide : name##_narrow)(left, right, out, batched);        \
    }

/* The fields are stored one by one, since the padding after the last pair is not the user's. */
#define LOCATE(name, pair, BEATS)                                                                  \
    static void name(const void *left, const void *right, void *out, size_t count)                 \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            const struct pair *a = (const struct pair *)left + i;                                  \
            const struct pair *b = (const struct pair *)right + i;                                 \
            bool first = a->value BEATS b->value || (a->value == b->value && a->index < b->index); \
            ((struct pair *)out)[i].value = first ? a->value : b->value;                           \
            ((struct pair *)out)[i].index = first ? a->index : b->index;                           \
        }                                                                                          \
    }

#define ORDERED(LOOP, name, type) LOOP(min_##name, type, MIN) LOOP(max_##name, type, MAX)
#define ARITHMETIC(LOOP, name, type) LOOP(sum_##name, type, SUM) LOOP(prod_##name, type, PROD)
#define REAL(LOOP, name, type) ORDERED(LOOP, name, type) ARITHMETIC(LOOP, name, type)
#define SHORT_REAL(name, NAME)                                                                     \
    VECTOR(sum_##name, uint16_t, NAME##_SUM)                                                       \
    VECTOR(prod_##name, uint16_t, NAME##_PROD)                                                     \
    VECTOR(min_##name, uint16_t, NAME##_MIN)                                                       \
    VECTOR(max_##name, uint16_t, NAME##_MAX)
#define PAIR(pair) LOCATE(minloc_##pair, pair, <) LOCATE(maxloc_##pair, pair, >)

/* Only the order of integers depends on their sign. */
#define INTEGER(LOOP, bits, signed_type, type)                                                     \
    ORDERED(LOOP, int##bits, signed_type)                                                          \
    LOOP(sum_##bits, type, SUM)                                                                    \
    LOOP(prod_##bits, type, WRAPPING_PROD)                                                         \
    LOOP(band_##bits, type, BAND)                                                                  \
    LOOP(bor_##bits, type, BOR)                                                                    \
    LOOP(bxor_##bits, type, BXOR)                                                                  \
    LOOP(land_##bits, type, LAND)                                                                  \
    LOOP(lor_##bits, type, LOR)                                                                    \
    LOOP(lxor_##bits, type, LXOR)

INTEGER(VECTOR, 8, int8_t, uint8_t)
INTEGER(VECTOR, 16, int16_t, uint16_t)
INTEGER(VECTOR, 32, int32_t, uint32_t)
INTEGER(VECTOR, 64, int64_t, uint64_t)
INTEGER(PLAIN, 128, int128, uint128)
ORDERED(VECTOR, uint8, uint8_t)
ORDERED(VECTOR, uint16, uint16_t)
ORDERED(VECTOR, uint32, uint32_t)
ORDERED(VECTOR, uint64, uint64_t)
SHORT_REAL(half, HALF)
SHORT_REAL(bfloat, BFLOAT)
REAL(VECTOR, float, float)
REAL(VECTOR, double, double)
REAL(PLAIN, long_double, long double)
REAL(PLAIN, quad, quad)
ARITHMETIC(VECTOR, float_complex, _Complex float)
ARITHMETIC(VECTOR, double_complex, _Complex double)
ARITHMETIC(PLAIN, long_double_complex, _Complex long double)
ARITHMETIC(PLAIN, quad_complex, quad_complex)
PAIR(float_int)
PAIR(double_int)
PAIR(long_int)
PAIR(int_int)
PAIR(short_int)
PAIR(long_double_int)
PAIR(float_float)
PAIR(double_double)

static void sum_half_complex(const void *left, const void *right, void *out, size_t count)
{
    sum_half(left, right, out, 2 * count);
}

static _Complex float half_complex_at(const uint16_t *parts, size_t index)
{
    return __builtin_complex(half_widen(parts[2 * index]), half_widen(parts[2 * index + 1]));
}

static void prod_half_complex(const void *left, const void *right, void *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        _Complex float product = half_complex_at(left, i) * half_complex_at(right, i);
        ((uint16_t *)out)[2 * i] = half_narrow(__real__ product);
        ((uint16_t *)out)[2 * i + 1] = half_narrow(__imag__ product);
    }
}

/* clang-format off */
#define ON_BITS(op) \
    [SCALAR_INT8] = op##_8, [SCALAR_INT16] = op##_16, [SCALAR_INT32] = op##_32, \
    [SCALAR_INT64] = op##_64, [SCALAR_INT128] = op##_128, [SCALAR_UINT8] = op##_8, \
    [SCALAR_UINT16] = op##_16, [SCALAR_UINT32] = op##_32, [SCALAR_UINT64] = op##_64
#define ON_INTEGERS(op) \
    [SCALAR_INT8] = op##_int8, [SCALAR_INT16] = op##_int16, [SCALAR_INT32] = op##_int32, \
    [SCALAR_INT64] = op##_int64, [SCALAR_INT128] = op##_int128, [SCALAR_UINT8] = op##_uint8, \
    [SCALAR_UINT16] = op##_uint16, [SCALAR_UINT32] = op##_uint32, [SCALAR_UINT64] = op##_uint64
#define ON_REALS(op) \
    [SCALAR_HALF] = op##_half, [SCALAR_BFLOAT] = op##_bfloat, \
    [SCALAR_FLOAT] = op##_float, [SCALAR_DOUBLE] = op##_double, \
    [SCALAR_LONG_DOUBLE] = op##_long_double, [SCALAR_QUAD] = op##_quad
#define ON_COMPLEX(op) \
    [SCALAR_HALF_COMPLEX] = op##_half_complex, \
    [SCALAR_FLOAT_COMPLEX] = op##_float_complex, [SCALAR_DOUBLE_COMPLEX] = op##_double_complex, \
    [SCALAR_LONG_DOUBLE_COMPLEX] = op##_long_double_complex, \
    [SCALAR_QUAD_COMPLEX] = op##_quad_complex
#define ON_PAIRS(op) \
    [SCALAR_FLOAT_INT] = op##_float_int, [SCALAR_DOUBLE_INT] = op##_double_int, \
    [SCALAR_LONG_INT] = op##_long_int, [SCALAR_INT_INT] = op##_int_int, \
    [SCALAR_SHORT_INT] = op##_short_int, [SCALAR_LONG_DOUBLE_INT] = op##_long_double_int, \
    [SCALAR_FLOAT_FLOAT] = op##_float_float, [SCALAR_DOUBLE_DOUBLE] = op##_double_double
/* clang-format on */

enum {
    ORDERED_FAMILIES = FAMILY_INTEGER | FAMILY_REAL,
    NUMERIC_FAMILIES = ORDERED_FAMILIES | FAMILY_COMPLEX,
    BITWISE_FAMILIES = FAMILY_INTEGER | FAMILY_BYTE,
    LOGICAL_FAMILIES = FAMILY_INTEGER | FAMILY_LOGICAL,
};

#define OP(number, NAME, on, ...)                                                                  \
    [(number)-OP_FIRST_HANDLE] = &(struct op)                                                      \
    {                                                                                              \
        .handle = MPI_##NAME, .commutative = (on) != 0, .name = "MPI_" #NAME, .families = (on),    \
        .kernels = (op_kernel *const[SCALAR_COUNT]){__VA_ARGS__},                                  \
    }

struct op *const op_table[OP_HANDLES] = {
    OP(0x21, SUM, NUMERIC_FAMILIES, ON_BITS(sum), ON_REALS(sum), ON_COMPLEX(sum)),
    OP(0x22, MIN, ORDERED_FAMILIES, ON_INTEGERS(min), ON_REALS(min)),
    OP(0x23, MAX, ORDERED_FAMILIES, ON_INTEGERS(max), ON_REALS(max)),
    OP(0x24, PROD, NUMERIC_FAMILIES, ON_BITS(prod), ON_REALS(prod), ON_COMPLEX(prod)),
    OP(0x28, BAND, BITWISE_FAMILIES, ON_BITS(band)),
    OP(0x29, BOR, BITWISE_FAMILIES, ON_BITS(bor)),
    OP(0x2a, BXOR, BITWISE_FAMILIES, ON_BITS(bxor)),
    OP(0x30, LAND, LOGICAL_FAMILIES, ON_BITS(land)),
    OP(0x31, LOR, LOGICAL_FAMILIES, ON_BITS(lor)),
    OP(0x32, LXOR, LOGICAL_FAMILIES, ON_BITS(lxor)),
    OP(0x38, MINLOC, FAMILY_PAIR, ON_PAIRS(minloc)),
    OP(0x39, MAXLOC, FAMILY_PAIR, ON_PAIRS(maxloc)),
    OP(0x3c, REPLACE, 0, NULL),
    OP(0x3d, NO_OP, 0, NULL),
};
