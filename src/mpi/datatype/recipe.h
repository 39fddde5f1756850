/* A recipe is the arguments of a datatype's constructor. The type is built from it, and keeps it
 * to answer MPI_Type_get_envelope and MPI_Type_get_contents. */
#pragma once

#include "mpi/datatype/datatype.h"

/* The C type in which numbers were given, and so are given back. */
enum number_kind {
    NUMBER_INT,
    NUMBER_ADDRESS,
    NUMBER_COUNT,
    NUMBER_KINDS,
};

/* One argument: a number or an array of them. */
struct ingredient {
    enum number_kind kind;
    int64_t length;
    int64_t *numbers;
};

enum {
    INGREDIENTS_MAX = 8, /* a distributed array's */
    /* Stands for MPI_DISTRIBUTE_DFLT_DARG, whose value in one ABI is a length in the other. */
    DARRAY_DEFAULT_ARGUMENT = INT32_MIN,
};

struct recipe {
    int combiner;
    int ingredient_count;
    struct ingredient ingredients[INGREDIENTS_MAX]; /* in the order of the C binding */
    int64_t type_count;
    struct datatype **types;
};

/* Copies the list of types, and holds them. */
struct recipe *recipe_create(int combiner, int64_t type_count, struct datatype *const *types);
void recipe_free(struct recipe *recipe);

/* Add the next argument. An array is of int if kind is NUMBER_INT, and otherwise of 64 bits; the
 * recipe's copy of it is returned. */
void recipe_add(struct recipe *recipe, enum number_kind kind, int64_t number);
int64_t *recipe_add_array(struct recipe *recipe, enum number_kind kind, int64_t length,
                          const void *numbers);

/* How many numbers of one kind there are, and the numbers themselves, in their own C type. */
int64_t recipe_count(const struct recipe *recipe, enum number_kind kind);
void recipe_read(const struct recipe *recipe, enum number_kind kind, void *numbers);

/* Checks the numbers and builds the type, giving the caller one reference. The recipe belongs to
 * the type from then on, or is freed on failure. */
int datatype_create(struct recipe *recipe, struct datatype **type);

/* For datatype_create: the layouts of MPI_Type_create_subarray and MPI_Type_create_darray. */
int layout_init_subarray(struct layout *layout, const struct recipe *recipe);
int layout_init_darray(struct layout *layout, const struct recipe *recipe);
