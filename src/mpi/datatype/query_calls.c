/* Questions about datatypes. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/datatype/check.h"
#include "mpi/datatype/recipe.h"

#include <stdio.h>

int api_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

MPI_Aint api_aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

MPI_Aint api_aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}

int api_type_size(struct datatype *datatype, int64_t *size)
{
    *size = datatype->layout.size;
    return MPI_SUCCESS;
}

int api_type_get_extent(struct datatype *datatype, int64_t *lb, int64_t *extent)
{
    *lb = datatype->layout.lower_bound;
    *extent = datatype->layout.extent;
    return MPI_SUCCESS;
}

int api_type_get_true_extent(struct datatype *datatype, int64_t *true_lb, int64_t *true_extent)
{
    *true_lb = datatype->layout.true_lower_bound;
    *true_extent = datatype->layout.true_extent;
    return MPI_SUCCESS;
}

int api_type_extent(struct datatype *datatype, MPI_Aint *extent)
{
    *extent = datatype->layout.extent;
    return MPI_SUCCESS;
}

int api_type_lb(struct datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->layout.lower_bound;
    return MPI_SUCCESS;
}

int api_type_ub(struct datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->layout.lower_bound + datatype->layout.extent;
    return MPI_SUCCESS;
}

int api_type_set_name(struct datatype *datatype, const char *type_name)
{
    free(datatype->given_name);
    datatype->given_name = xstrndup(type_name, MPI_MAX_OBJECT_NAME - 1);
    return MPI_SUCCESS;
}

int api_type_get_name(MPI_Datatype datatype, char *type_name, int *resultlen)
{
    const char *name = "MPI_DATATYPE_NULL";
    if (datatype != MPI_DATATYPE_NULL) {
        struct datatype *type;
        TRY(check_datatype("datatype", datatype, &type));
        name = type->given_name ? type->given_name : type->name;
    }
    *resultlen = text_give(name ? name : "", type_name, face_max_object_name);
    return MPI_SUCCESS;
}

int api_type_get_value_index(struct datatype *value_type, struct datatype *index_type,
                             MPI_Datatype *pair_type)
{
    const struct datatype *pair = datatype_pair_of(value_type, index_type);
    *pair_type = pair ? pair->handle : MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

int api_type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
    static const struct {
        int typeclass;
        MPI_Datatype types[5];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER,
         {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPIX_TYPECLASS_LOGICAL,
         {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16}},
        {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        for (size_t j = 0; j < COUNT_OF(classes[i].types); j++) {
            const struct datatype *type = datatype_predefined(classes[i].types[j]);
            if (classes[i].typeclass == typeclass && type && type->layout.size == size) {
                *datatype = type->handle;
                return MPI_SUCCESS;
            }
        }
    }
    return failure(MPI_ERR_ARG, "no type of that typeclass has size %d", size);
}

/* Fortran's kinds are made from a named type, but that is not one of their arguments. */
static int64_t count_types(const struct datatype *type)
{
    return type->predefined ? 0 : type->recipe->type_count;
}

int api_type_get_envelope_c(struct datatype *datatype, MPI_Count *num_integers,
                            MPI_Count *num_addresses, MPI_Count *num_large_counts,
                            MPI_Count *num_datatypes, int *combiner)
{
    static const struct recipe named = {.combiner = MPI_COMBINER_NAMED};
    const struct recipe *recipe = datatype->recipe ? datatype->recipe : &named;
    *num_integers = recipe_count(recipe, NUMBER_INT);
    *num_addresses = recipe_count(recipe, NUMBER_ADDRESS);
    *num_large_counts = recipe_count(recipe, NUMBER_COUNT);
    *num_datatypes = count_types(datatype);
    *combiner = recipe->combiner;
    return MPI_SUCCESS;
}

static int check_narrow(const struct datatype *type)
{
    if (type->recipe && recipe_count(type->recipe, NUMBER_COUNT) > 0)
        return failure(MPI_ERR_TYPE,
                       "datatype was made with large counts, so use this call's _c form");
    return MPI_SUCCESS;
}

int api_type_get_envelope(struct datatype *datatype, int *num_integers, int *num_addresses,
                          int *num_datatypes, int *combiner)
{
    TRY(check_narrow(datatype));
    MPI_Count integers = 0;
    MPI_Count addresses = 0;
    MPI_Count large_counts = 0;
    MPI_Count types = 0;
    TRY(api_type_get_envelope_c(datatype, &integers, &addresses, &large_counts, &types, combiner));
    *num_integers = (int)integers;
    *num_addresses = (int)addresses;
    *num_datatypes = (int)types;
    return MPI_SUCCESS;
}

/* The room in array_of_THINGS is given by max_THINGS. */
static int check_room(const char *name, const void *array, int64_t room, int64_t needed)
{
    if (room < needed)
        return failure(MPI_ERR_ARG, "max_%s is %lld, but the datatype has %lld",
                       name + sizeof "array_of", (long long)room, (long long)needed);
    return check_array(name, array, needed);
}

/* Puts the constants among a type's integers into the caller's ABI. */
static void translate_constants(const struct recipe *recipe, int *integers, int64_t count)
{
    if (recipe->combiner != MPI_COMBINER_SUBARRAY && recipe->combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1];
    *order = face_order_out(*order);
    if (recipe->combiner == MPI_COMBINER_SUBARRAY)
        return;
    /* The integers end with the distributions, their arguments, the grid and the order. */
    ptrdiff_t dimensions = integers[2];
    int *arguments = order - 2 * dimensions;
    int *distributions = arguments - dimensions;
    for (ptrdiff_t i = 0; i < dimensions; i++) {
        distributions[i] = face_distribution_out(distributions[i]);
        if (arguments[i] == DARRAY_DEFAULT_ARGUMENT)
            arguments[i] = face_distribution_argument_out(MPI_DISTRIBUTE_DFLT_DARG);
    }
}

int api_type_get_contents_c(struct datatype *datatype, MPI_Count max_integers,
                            MPI_Count max_addresses, MPI_Count max_large_counts,
                            MPI_Count max_datatypes, int array_of_integers[],
                            MPI_Aint array_of_addresses[], MPI_Count array_of_large_counts[],
                            struct handles *array_of_datatypes)
{
    const struct recipe *recipe = datatype->recipe;
    if (!recipe)
        return failure(MPI_ERR_TYPE, "datatype is %s, which has no contents", datatype->name);
    int64_t integers = recipe_count(recipe, NUMBER_INT);
    TRY(check_room("array_of_integers", array_of_integers, max_integers, integers));
    TRY(check_room("array_of_addresses", array_of_addresses, max_addresses,
                   recipe_count(recipe, NUMBER_ADDRESS)));
    TRY(check_room("array_of_large_counts", array_of_large_counts, max_large_counts,
                   recipe_count(recipe, NUMBER_COUNT)));
    TRY(check_room("array_of_datatypes", array_of_datatypes, max_datatypes, count_types(datatype)));

    recipe_read(recipe, NUMBER_INT, array_of_integers);
    recipe_read(recipe, NUMBER_ADDRESS, array_of_addresses);
    recipe_read(recipe, NUMBER_COUNT, array_of_large_counts);
    translate_constants(recipe, array_of_integers, integers);
    for (int64_t i = 0; i < count_types(datatype); i++) {
        struct datatype *part = recipe->types[i];
        if (!part->predefined)
            datatype_hold(part)->user_references++;
        face_handle_put(HANDLE_DATATYPE, array_of_datatypes, i, part->handle);
    }
    return MPI_SUCCESS;
}

int api_type_get_contents(struct datatype *datatype, int max_integers, int max_addresses,
                          int max_datatypes, int array_of_integers[], MPI_Aint array_of_addresses[],
                          struct handles *array_of_datatypes)
{
    TRY(check_narrow(datatype));
    return api_type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes,
                                   array_of_integers, array_of_addresses, NULL, array_of_datatypes);
}
