/* Numbers of 16 bits, against a model that finds the nearest by search. Built for MPICH, it tests
 * that ABI's two further types too. */
#include "api_cases.h"

#include <math.h>

enum {
    ALL = 1 << 16,
    SIGN = 1 << 15,
};

struct format {
    MPI_Datatype type;
    int fraction_bits;
};

static const struct format formats[] = {
    {MPI_REAL2, 10},
#ifdef MPIX_BFLOAT16
    {MPIX_C_FLOAT16, 10},
    {MPIX_BFLOAT16, 7},
#endif
};

static double sizes[SIGN]; /* by bits; infinity's is where the next number would be */
static int infinity;

static void choose(const struct format *format)
{
    int unit = 1 << format->fraction_bits;
    int bias = SIGN / unit / 2 - 1;
    infinity = SIGN - unit;
    for (int bits = 0; bits <= infinity; bits++) {
        int exponent = bits < unit ? 1 : bits / unit;
        sizes[bits] =
            ldexp(bits < unit ? bits : unit + bits % unit, exponent - bias - format->fraction_bits);
    }
}

static double value_of(uint16_t bits)
{
    int magnitude = bits % SIGN;
    double value = magnitude < infinity ? sizes[magnitude] : INFINITY;
    return magnitude > infinity ? NAN : bits & SIGN ? -value : value;
}

static uint16_t nearest(double value)
{
    int low = 0;
    int high = infinity;
    while (high - low > 1)
        *(sizes[(low + high) / 2] <= fabs(value) ? &low : &high) = (low + high) / 2;
    double middle = (sizes[low] + sizes[high]) / 2;
    int bits = fabs(value) > middle || (fabs(value) == middle && low % 2) ? high : low;
    return (uint16_t)(bits | (signbit(value) ? SIGN : 0));
}

static double model(MPI_Op op, double a, double b)
{
    if (op == MPI_SUM || op == MPI_PROD)
        return op == MPI_SUM ? a + b : a * b;
    return (op == MPI_MIN ? a < b : a > b) ? a : b;
}

/* Each rank takes every number once, with partners that are random, or else near it. */
static void check_operator(const struct format *format, MPI_Op op, bool near)
{
    static uint16_t in[ALL];
    static uint16_t other[ALL];
    static uint16_t out[ALL];
    for (int i = 0; i < ALL; i++) {
        in[i] = (uint16_t)i;
        out[i] = other[i] = (uint16_t)(near ? (i ^ SIGN) + tap_random(64) : tap_random(ALL));
    }
    MPI_Reduce_local(in, out, ALL, format->type, op);
    for (int i = 0; i < ALL; i++) {
        double exact = model(op, value_of(in[i]), value_of(other[i]));
        if (isnan(exact))
            CHECK(isnan(value_of(out[i])));
        else
            CHECK_EQUAL(out[i], nearest(exact));
    }
}

static void results_are_correctly_rounded(void)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    const char *seed = getenv("TEST_SEED");
    tap.random = (seed ? strtoull(seed, NULL, 0) : 1) + (uint64_t)rank;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        choose(&formats[i]);
        for (int round = 0; round < 8; round++)
            check_operator(&formats[i], ops[round / 2], round % 2);
    }
}

static void check_external(MPI_Datatype type, int parts)
{
    const uint16_t value[] = {0x3c01, 0xc002};
    unsigned char packed[4] = {0};
    uint16_t back[2] = {0};
    MPI_Aint written = 0;
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &written);
    CHECK_EQUAL(written, 2 * parts);
    CHECK(!memcmp(packed, "\x3c\x01\xc0\x02", (size_t)written));
    MPI_Unpack_external("external32", packed, written, &(MPI_Aint){0}, back, 1, type);
    CHECK(!memcmp(back, value, (size_t)written));
}

static void ranks_reduce_them_and_they_have_an_external_form(void)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        choose(&formats[i]);
        uint16_t sum = nearest(rank + 0.5);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, formats[i].type, MPI_SUM, WORLD);
        CHECK(value_of(sum) == size * size / 2.0);
        check_external(formats[i].type, 1);
    }
    check_external(MPI_COMPLEX4, 2);
}

static void complex_ones_add_and_multiply(void)
{
    choose(&formats[0]);
    const uint16_t in[] = {nearest(1), nearest(2), nearest(0), nearest(0.5)};
    uint16_t out[] = {nearest(3), nearest(-4), nearest(0), nearest(6)};
    MPI_Reduce_local(in, out, 2, MPI_COMPLEX4, MPI_PROD);
    MPI_Reduce_local(in, out, 2, MPI_COMPLEX4, MPI_SUM);
    const double expected[] = {12, 4, -3, 0.5};
    for (int i = 0; i < 4; i++)
        CHECK(value_of(out[i]) == expected[i]);
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    CASE(results_are_correctly_rounded);
    CASE(ranks_reduce_them_and_they_have_an_external_form);
    CASE(complex_ones_add_and_multiply);
    return cases_end();
}
