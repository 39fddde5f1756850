/* Numbers of 16 bits: IEEE 754's binary16, and bfloat16, which is the upper half of a float. Not
 * every compiler has them, so they are kept as bits and worked on as floats. A float has more than
 * twice their precision, so a sum or a product that is rounded twice is still correctly rounded. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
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

/* With a branch in its place, the compiler makes no vector loop of what follows. */
static inline uint32_t pick_bits(bool first, uint32_t one, uint32_t other)
{
    return other ^ ((one ^ other) & -(uint32_t)first);
}

static ALWAYS_INLINE float half_widen(uint16_t half)
{
    int magnitude = half & HALF_MAGNITUDE;
    uint32_t bits = ((uint32_t)magnitude << HALF_FEWER_BITS) + HALF_REBIAS;
    uint32_t subnormal = bits_of_float((float)magnitude * 0x1p-24F);
    bits = pick_bits(magnitude >= HALF_INFINITY, bits | FLOAT_INFINITY, bits);
    bits = pick_bits(magnitude < HALF_LEAST_NORMAL, subnormal, bits);
    return float_of_bits(bits | (uint32_t)(half & HALF_SIGN) << 16);
}

static ALWAYS_INLINE uint16_t half_narrow(float value)
{
    uint32_t magnitude = bits_of_float(value) & FLOAT_MAGNITUDE;
    uint32_t half = shift_rounding(magnitude - HALF_REBIAS, HALF_FEWER_BITS);
    /* The last place of 0.5 is worth the least subnormal, so the addition does the rounding. */
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + 0.5F) - bits_of_float(0.5F);
    half = pick_bits(magnitude < bits_of_float(0x1p-14F), subnormal, half);
    half = pick_bits(magnitude >= bits_of_float(0x1p16F), HALF_INFINITY, half);
    half = pick_bits(magnitude > FLOAT_INFINITY, HALF_INFINITY | HALF_QUIET, half);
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
