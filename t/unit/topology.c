#include "mpi/comm/topology.h"

#include "lib/tap.h"

#include <limits.h>

/* The least difference between the largest and the smallest of three factors. */
static int least_spread(int product)
{
    int least = INT_MAX;
    for (int a = 1; a * a * a <= product; a++)
        for (int b = a; a * b * b <= product; b++)
            if (product % (a * b) == 0 && product / (a * b) - a < least)
                least = product / (a * b) - a;
    return least;
}

static int spread_of(int product, int count)
{
    int factors[64];
    int64_t made = 1;
    grid_factorize(product, count, factors);
    for (int i = 0; i < count; i++) {
        made *= factors[i];
        CHECK(i == 0 || factors[i] <= factors[i - 1]);
    }
    CHECK_EQUAL(made, product);
    return factors[0] - factors[count - 1];
}

static void three_factors_are_as_close_as_they_can_be(void)
{
    for (int product = 1; product < 5000; product++)
        CHECK_EQUAL(spread_of(product, 3), least_spread(product));
}

static void a_tie_goes_to_the_thicker_grid(void)
{
    int factors[5];
    grid_factorize(5040, 3, factors); /* 20 x 18 x 14 has the same spread */
    CHECK(factors[0] == 21 && factors[1] == 16 && factors[2] == 15);
    grid_factorize(98784, 5, factors); /* and so has 14 x 12 x 12 x 7 x 7 */
    CHECK(factors[0] == 14 && factors[3] == 8 && factors[4] == 7);
}

static void any_int_is_factorized_in_any_number_of_dimensions(void)
{
    CHECK_EQUAL(spread_of(INT_MAX, 2), INT_MAX - 1);
    CHECK_EQUAL(spread_of(1 << 30, 40), 1);
    for (int count = 1; count < 20; count++)
        spread_of(2095133040, count);
    for (int trial = 0; trial < 200; trial++)
        spread_of(1 + (int)tap_random(INT_MAX), 1 + (int)tap_random(64));
}

int main(void)
{
    TEST(three_factors_are_as_close_as_they_can_be);
    TEST(a_tie_goes_to_the_thicker_grid);
    TEST(any_int_is_factorized_in_any_number_of_dimensions);
    return tap_done();
}
