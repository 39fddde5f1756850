/* The types of random_types.h keep their promises, and the library agrees with their models. It
 * prints TAP. */
#include "random_types.h"

enum {
    ROUNDS = 1000
};

static void check_against_library(const struct random_type *type, MPI_Datatype base, int size)
{
    MPI_Aint lower_bound;
    MPI_Aint extent;
    MPI_Type_get_extent(type->handle, &lower_bound, &extent);
    CHECK_EQUAL(lower_bound, type->lower_bound);
    CHECK_EQUAL(extent, type->extent);

    char *memory = malloc((size_t)(type->high - type->low) + 1);
    char *received = malloc((size_t)(type->elements * size) + 1);
    for (MPI_Aint i = 0; i < type->high - type->low; i++)
        memory[i] = (char)tap_random(256);
    MPI_Sendrecv(memory - type->low, type->count, type->handle, 0, 0, received, (int)type->elements,
                 base, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (long i = 0; i < type->elements; i++)
        CHECK(!memcmp(received + i * size, memory + (type->offsets[i] - type->low), (size_t)size));
    free(memory);
    free(received);
}

static void check_arrangement(const struct random_type *type, enum arrangement arrangement)
{
    bool *taken = calloc((size_t)(type->high - type->low) + 1, sizeof *taken);
    for (long i = 0; i < type->elements; i++) {
        CHECK(arrangement == OVERLAPPING || !taken[type->offsets[i] - type->low]);
        CHECK(arrangement != MONOTONIC || type->offsets[i] > (i ? type->offsets[i - 1] : -1));
        taken[type->offsets[i] - type->low] = true;
    }
    CHECK(arrangement == OVERLAPPING || type->high - type->low <= type->count * type->extent);
    free(taken);
}

static void random_types_select_the_elements_that_their_models_list(void)
{
    const MPI_Datatype bases[] = {MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_2INT};
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype base = bases[tap_random(sizeof bases / sizeof *bases)];
        enum arrangement arrangement = (enum arrangement)random_between(OVERLAPPING, MONOTONIC);
        long elements = random_between(0, 1L << random_between(0, 12));
        struct random_type type = elements && tap_random(2)
                                      ? random_type_single(base, elements, arrangement)
                                      : random_type(base, elements, arrangement);
        int size;
        MPI_Type_size(base, &size);
        CHECK_EQUAL(type.elements, elements);
        check_arrangement(&type, arrangement);
        check_against_library(&type, base, size);
        random_type_free(&type);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    TEST(random_types_select_the_elements_that_their_models_list);
    MPI_Finalize();
    return tap_done();
}
