/* Making and freeing datatypes. A constructor only writes its arguments into a recipe. */
#include "base/alloc.h"
#include "base/map.h"
#include "gen/bodies.h"
#include "mpi/call/attribute.h"
#include "mpi/datatype/check.h"
#include "mpi/datatype/recipe.h"

#include <float.h>

/* The next type gets the handle that was freed last, as in other MPIs. Some programs keep a copy of
 * a handle, make the type again, and work only because of that. */
static MPI_Datatype last_freed;

static MPI_Datatype add_handle(struct datatype *type)
{
    MPI_Datatype handle = last_freed;
    if (!handle)
        return handle_add(HANDLE_DATATYPE, type);
    last_freed = NULL;
    handle_define(HANDLE_DATATYPE, handle, type);
    return handle;
}

/* The handle lasts as long as the type, since MPI_Type_get_contents may give it out again, and an
 * operator may be called with it after the user has freed it. */
static void forget(struct datatype *type)
{
    if (last_freed)
        handle_remove(last_freed);
    last_freed = type->handle;
    handle_define(HANDLE_UNUSED, last_freed, NULL);
    attributes_forget(&type->attributes);
    free(type->given_name);
}

static int create(struct recipe *recipe, MPI_Datatype *newtype)
{
    struct datatype *type = NULL;
    TRY(datatype_create(recipe, &type));
    type->user_references = 1;
    type->forget = forget;
    *newtype = type->handle = add_handle(type);
    return MPI_SUCCESS;
}

static enum number_kind count_kind(bool wide)
{
    return wide ? NUMBER_COUNT : NUMBER_INT;
}

static enum number_kind bytes_kind(bool wide)
{
    return wide ? NUMBER_COUNT : NUMBER_ADDRESS;
}

static struct recipe *counted_recipe(int combiner, int64_t count, struct datatype *oldtype,
                                     bool wide)
{
    struct recipe *recipe = recipe_create(combiner, 1, &oldtype);
    recipe_add(recipe, count_kind(wide), count);
    return recipe;
}

int api_type_contiguous(int64_t count, struct datatype *oldtype, MPI_Datatype *newtype, bool wide)
{
    return create(counted_recipe(MPI_COMBINER_CONTIGUOUS, count, oldtype, wide), newtype);
}

int api_type_vector(int64_t count, int64_t blocklength, int64_t stride, struct datatype *oldtype,
                    MPI_Datatype *newtype, bool wide)
{
    struct recipe *recipe = counted_recipe(MPI_COMBINER_VECTOR, count, oldtype, wide);
    recipe_add(recipe, count_kind(wide), blocklength);
    recipe_add(recipe, count_kind(wide), stride);
    return create(recipe, newtype);
}

int api_type_create_hvector(int64_t count, int64_t blocklength, int64_t stride,
                            struct datatype *oldtype, MPI_Datatype *newtype, bool wide)
{
    struct recipe *recipe = counted_recipe(MPI_COMBINER_HVECTOR, count, oldtype, wide);
    recipe_add(recipe, count_kind(wide), blocklength);
    recipe_add(recipe, bytes_kind(wide), stride);
    return create(recipe, newtype);
}

static int check_lists(int64_t count, struct numbers lengths, struct numbers displacements)
{
    TRY(check_array("array_of_blocklengths", lengths.values, count));
    return check_array("array_of_displacements", displacements.values, count);
}

static int create_listed(struct recipe *recipe, int64_t count, struct numbers lengths,
                         struct numbers displacements, MPI_Datatype *newtype, bool wide)
{
    bool in_bytes = recipe->combiner != MPI_COMBINER_INDEXED;
    recipe_add(recipe, count_kind(wide), count);
    recipe_add_array(recipe, count_kind(wide), count, lengths.values);
    recipe_add_array(recipe, in_bytes ? bytes_kind(wide) : count_kind(wide), count,
                     displacements.values);
    return create(recipe, newtype);
}

int api_type_indexed(int64_t count, struct numbers array_of_blocklengths,
                     struct numbers array_of_displacements, struct datatype *oldtype,
                     MPI_Datatype *newtype, bool wide)
{
    TRY(check_lists(count, array_of_blocklengths, array_of_displacements));
    return create_listed(recipe_create(MPI_COMBINER_INDEXED, 1, &oldtype), count,
                         array_of_blocklengths, array_of_displacements, newtype, wide);
}

int api_type_create_hindexed(int64_t count, struct numbers array_of_blocklengths,
                             struct numbers array_of_displacements, struct datatype *oldtype,
                             MPI_Datatype *newtype, bool wide)
{
    TRY(check_lists(count, array_of_blocklengths, array_of_displacements));
    return create_listed(recipe_create(MPI_COMBINER_HINDEXED, 1, &oldtype), count,
                         array_of_blocklengths, array_of_displacements, newtype, wide);
}

int api_type_create_struct(int64_t count, struct numbers array_of_blocklengths,
                           struct numbers array_of_displacements,
                           const struct handles *array_of_types, MPI_Datatype *newtype, bool wide)
{
    TRY(check_lists(count, array_of_blocklengths, array_of_displacements));
    TRY(check_array("array_of_types", array_of_types, count));
    struct datatype **types = xcalloc((size_t)count, sizeof(struct datatype *));
    int error = MPI_SUCCESS;
    for (int64_t i = 0; i < count && !error; i++)
        error = check_datatype("an element of array_of_types",
                               face_handle_at(HANDLE_DATATYPE, array_of_types, i), &types[i]);
    if (!error)
        error = create_listed(recipe_create(MPI_COMBINER_STRUCT, count, types), count,
                              array_of_blocklengths, array_of_displacements, newtype, wide);
    free(types);
    return error;
}

static int create_blocks(int combiner, int64_t count, int64_t length, struct numbers displacements,
                         struct datatype *oldtype, MPI_Datatype *newtype, bool wide)
{
    TRY(check_array("array_of_displacements", displacements.values, count));
    bool in_bytes = combiner == MPI_COMBINER_HINDEXED_BLOCK;
    struct recipe *recipe = counted_recipe(combiner, count, oldtype, wide);
    recipe_add(recipe, count_kind(wide), length);
    recipe_add_array(recipe, in_bytes ? bytes_kind(wide) : count_kind(wide), count,
                     displacements.values);
    return create(recipe, newtype);
}

int api_type_create_indexed_block(int64_t count, int64_t blocklength,
                                  struct numbers array_of_displacements, struct datatype *oldtype,
                                  MPI_Datatype *newtype, bool wide)
{
    return create_blocks(MPI_COMBINER_INDEXED_BLOCK, count, blocklength, array_of_displacements,
                         oldtype, newtype, wide);
}

int api_type_create_hindexed_block(int64_t count, int64_t blocklength,
                                   struct numbers array_of_displacements, struct datatype *oldtype,
                                   MPI_Datatype *newtype, bool wide)
{
    return create_blocks(MPI_COMBINER_HINDEXED_BLOCK, count, blocklength, array_of_displacements,
                         oldtype, newtype, wide);
}

int api_type_create_resized(struct datatype *oldtype, int64_t lb, int64_t extent,
                            MPI_Datatype *newtype, bool wide)
{
    struct recipe *recipe = recipe_create(MPI_COMBINER_RESIZED, 1, &oldtype);
    recipe_add(recipe, bytes_kind(wide), lb);
    recipe_add(recipe, bytes_kind(wide), extent);
    return create(recipe, newtype);
}

static int check_dimensions(int ndims)
{
    return ndims > 0 ? MPI_SUCCESS : failure(MPI_ERR_ARG, "ndims is %d, not positive", ndims);
}

int api_type_create_subarray(int ndims, struct numbers array_of_sizes,
                             struct numbers array_of_subsizes, struct numbers array_of_starts,
                             int order, struct datatype *oldtype, MPI_Datatype *newtype, bool wide)
{
    TRY(check_dimensions(ndims));
    TRY(check_pointer("array_of_sizes", array_of_sizes.values));
    TRY(check_pointer("array_of_subsizes", array_of_subsizes.values));
    TRY(check_pointer("array_of_starts", array_of_starts.values));
    struct recipe *recipe = counted_recipe(MPI_COMBINER_SUBARRAY, ndims, oldtype, false);
    recipe_add_array(recipe, count_kind(wide), ndims, array_of_sizes.values);
    recipe_add_array(recipe, count_kind(wide), ndims, array_of_subsizes.values);
    recipe_add_array(recipe, count_kind(wide), ndims, array_of_starts.values);
    recipe_add(recipe, NUMBER_INT, order);
    return create(recipe, newtype);
}

int api_type_create_darray(int size, int rank, int ndims, struct numbers array_of_gsizes,
                           const int array_of_distribs[], const int array_of_dargs[],
                           const int array_of_psizes[], int order, struct datatype *oldtype,
                           MPI_Datatype *newtype, bool wide)
{
    TRY(check_dimensions(ndims));
    TRY(check_pointer("array_of_gsizes", array_of_gsizes.values));
    TRY(check_pointer("array_of_distribs", array_of_distribs));
    TRY(check_pointer("array_of_dargs", array_of_dargs));
    TRY(check_pointer("array_of_psizes", array_of_psizes));
    struct recipe *recipe = counted_recipe(MPI_COMBINER_DARRAY, size, oldtype, false);
    recipe_add(recipe, NUMBER_INT, rank);
    recipe_add(recipe, NUMBER_INT, ndims);
    recipe_add_array(recipe, count_kind(wide), ndims, array_of_gsizes.values);
    int64_t *distributions = recipe_add_array(recipe, NUMBER_INT, ndims, array_of_distribs);
    int64_t *arguments = recipe_add_array(recipe, NUMBER_INT, ndims, array_of_dargs);
    for (int i = 0; i < ndims; i++) {
        distributions[i] = face_distribution_in(array_of_distribs[i]);
        if (array_of_dargs[i] == face_distribution_argument_out(MPI_DISTRIBUTE_DFLT_DARG))
            arguments[i] = DARRAY_DEFAULT_ARGUMENT;
    }
    recipe_add_array(recipe, NUMBER_INT, ndims, array_of_psizes);
    recipe_add(recipe, NUMBER_INT, order);
    return create(recipe, newtype);
}

int api_type_dup(struct datatype *oldtype, MPI_Datatype *newtype)
{
    MPI_Datatype handle = MPI_DATATYPE_NULL;
    TRY(create(recipe_create(MPI_COMBINER_DUP, 1, &oldtype), &handle));
    struct datatype *type = handle_find(HANDLE_DATATYPE, handle);
    int error = attributes_copy(oldtype->attributes, oldtype->handle, &type->attributes, handle);
    if (error)
        datatype_release(type);
    else
        *newtype = handle;
    return error;
}

int api_type_commit(struct datatype *datatype)
{
    datatype->committed = true;
    return MPI_SUCCESS;
}

int api_type_free(struct datatype *datatype)
{
    if (datatype->predefined)
        return failure(MPI_ERR_TYPE, "datatype is predefined, and cannot be freed");
    if (datatype->user_references == 0)
        return failure(MPI_ERR_TYPE, "datatype has been freed already");
    if (datatype->user_references == 1)
        TRY(attributes_clear(&datatype->attributes, datatype->handle));
    datatype->user_references--;
    datatype_release(datatype);
    return MPI_SUCCESS;
}

/* Fortran's kinds of number, narrowest first. MPI_UNDEFINED is negative, so it asks for nothing. */
struct fortran_kind {
    int precision; /* in decimal digits */
    int range;     /* as a power of ten */
    MPI_Datatype type;
    MPI_Datatype complex_type;
};

static const struct fortran_kind real_kinds[] = {
    {FLT_DIG, -FLT_MIN_10_EXP, MPI_REAL4, MPI_COMPLEX8},
    {DBL_DIG, -DBL_MIN_10_EXP, MPI_REAL8, MPI_COMPLEX16},
    {LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
    {0},
};

static const struct fortran_kind integer_kinds[] = {
    {.range = 2, .type = MPI_INTEGER1},   {.range = 4, .type = MPI_INTEGER2},
    {.range = 9, .type = MPI_INTEGER4},   {.range = 18, .type = MPI_INTEGER8},
    {.range = 38, .type = MPI_INTEGER16}, {0},
};

/* These count as predefined: they are never freed, and one request always gets one handle. */
static int find_fortran_type(int combiner, int precision, int range, MPI_Datatype *newtype)
{
    static struct map made;
    int key[] = {combiner, precision, range};
    struct datatype *type = map_get(&made, key, sizeof key);
    if (type) {
        *newtype = type->handle;
        return MPI_SUCCESS;
    }

    bool integer = combiner == MPI_COMBINER_F90_INTEGER;
    const struct fortran_kind *kind = integer ? integer_kinds : real_kinds;
    while (kind->type && (kind->precision < precision || kind->range < range))
        kind++;
    if (!kind->type || (precision == MPI_UNDEFINED && range == MPI_UNDEFINED))
        return failure(MPI_ERR_ARG, "no kind of number has the precision and range asked for");

    type =
        datatype_predefined(combiner == MPI_COMBINER_F90_COMPLEX ? kind->complex_type : kind->type);
    struct recipe *recipe = recipe_create(combiner, 1, &type);
    if (!integer)
        recipe_add(recipe, NUMBER_INT, precision);
    recipe_add(recipe, NUMBER_INT, range);
    TRY(create(recipe, newtype));
    type = handle_find(HANDLE_DATATYPE, *newtype);
    type->predefined = true;
    map_put(&made, key, sizeof key, type);
    return MPI_SUCCESS;
}

int api_type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    return find_fortran_type(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, r, newtype);
}

int api_type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return find_fortran_type(MPI_COMBINER_F90_REAL, p, r, newtype);
}

int api_type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return find_fortran_type(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}
