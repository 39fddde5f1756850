/* Numbers of 16 bits: IEEE 754's binary16, and bfloat16, which is the upper half of a float. Not
 * every compiler has them, so they are kept as bits and worked on as floats. A float has more than
 * twice their precision, so a sum or a product that is rounded twice is still correctly rounded. */
#pragma once

#include <stdint.h>

enum {
    FLOAT_MAGNITUDE = 0x7fffffff,
    FLOAT_INFINITY = 0x7f800000,

    HALF_SIGN = 0x8000,
    HALF_MAGNITUDE = 0x7fff,
    HALF_INFINITY = 0x7c00,
    HALF_QUIET = 0x0200,
    HALF_LEAST_NORMAL = 0x0400,
    HALF_FEWER_BITS = 13,           /* of fraction, than a float */
    HALF_REBIAS = (127 - 15) << 23, /* the difference of the exponents, in a float's place */

    BFLOAT_QUIET = 0x0040,
};

union float_bits {
    float value;
    uint32_t bits;
};

static inline float float_of_bits(uint32_t bits)
{
    return (union float_bits){.bits = bits}.value;
}

static inline uint32_t bits_of_float(float value)
{
    return (union float_bits){.value = value}.bits;
}

/* Drops so many low bits, rounding to the nearest, and a tie to even. */
static inline uint32_t shift_rounding(uint32_t bits, int places)
{
    return (bits + (1U << (places - 1)) - 1 + (bits >> places & 1)) >> places;
}

static inline float half_widen(uint16_t half)
{
    uint32_t magnitude = half & HALF_MAGNITUDE;
    uint32_t bits = (magnitude << HALF_FEWER_BITS) + HALF_REBIAS;
    if (magnitude >= HALF_INFINITY)
        bits |= FLOAT_INFINITY;
    if (magnitude < HALF_LEAST_NORMAL)
        bits = bits_of_float((float)(int)magnitude * 0x1p-24F);
    return float_of_bits(bits | (uint32_t)(half & HALF_SIGN) << 16);
}

static inline uint16_t half_narrow(float value)
{
    uint32_t magnitude = bits_of_float(value) & FLOAT_MAGNITUDE;
    float size = float_of_bits(magnitude);
    uint32_t half = shift_rounding(magnitude - HALF_REBIAS, HALF_FEWER_BITS);
    /* The last place of 0.5 is worth the least subnormal, so the addition does the rounding. */
    if (size < 0x1p-14F)
        half = bits_of_float(size + 0.5F) - bits_of_float(0.5F);
    if (size >= 0x1p16F)
        half = HALF_INFINITY;
    if (magnitude > FLOAT_INFINITY)
        half = HALF_INFINITY | HALF_QUIET;
    return (uint16_t)(half | (bits_of_float(value) >> 16 & HALF_SIGN));
}

static inline float bfloat_widen(uint16_t bfloat)
{
    return float_of_bits((uint32_t)bfloat << 16);
}

static inline uint16_t bfloat_narrow(float value)
{
    uint32_t bits = bits_of_float(value);
    if ((bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY)
        return (uint16_t)(bits >> 16 | BFLOAT_QUIET);
    return (uint16_t)shift_rounding(bits, 16);
}
