#include "mpi/io/datarep.h"

#include "base/alloc.h"
#include "base/map.h"
#include "gen/bodies.h"
#include "mpi/datatype/recipe.h"
#include "mpi/io/places.h"

#include <limits.h>
#include <string.h>

struct datarep {
    user_function *read; /* either may be NULL */
    user_function *write;
    user_function *extent;
    void *state;
    bool large;
};

static const struct datarep external32;

/* The program's own, by name. The standard has no way to remove one. */
static struct map registered;

int datarep_find(const char *name, const struct datarep **datarep)
{
    *datarep =
        strcmp(name, "external32") == 0 ? &external32 : map_get(&registered, name, strlen(name));
    if (*datarep || strcmp(name, "native") == 0 || strcmp(name, "internal") == 0)
        return MPI_SUCCESS;
    return failure(MPI_ERR_UNSUPPORTED_DATAREP,
                   "datarep is \"%s\", which is not native, internal, external32 or registered",
                   name);
}

static int add(const char *name, const struct datarep *datarep)
{
    const struct datarep *old;
    if (!datarep->extent)
        return failure(MPI_ERR_ARG, "dtype_file_extent_fn is NULL");
    if (!*name || strlen(name) >= MPI_MAX_DATAREP_STRING)
        return failure(MPI_ERR_ARG, "datarep must have 1 to %d characters",
                       MPI_MAX_DATAREP_STRING - 1);
    if (datarep_find(name, &old) == MPI_SUCCESS)
        return failure(MPI_ERR_DUP_DATAREP, "\"%s\" is already a data representation", name);
    map_put(&registered, name, strlen(name), xmemdup(datarep, sizeof *datarep));
    return MPI_SUCCESS;
}

int api_register_datarep(const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn,
                         MPI_Datarep_conversion_function *write_conversion_fn,
                         MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    return add(datarep,
               &(struct datarep){(user_function *)read_conversion_fn,
                                 (user_function *)write_conversion_fn,
                                 (user_function *)dtype_file_extent_fn, extra_state, false});
}

int api_register_datarep_c(const char *datarep,
                           MPI_Datarep_conversion_function_c *read_conversion_fn,
                           MPI_Datarep_conversion_function_c *write_conversion_fn,
                           MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    return add(datarep,
               &(struct datarep){(user_function *)read_conversion_fn,
                                 (user_function *)write_conversion_fn,
                                 (user_function *)dtype_file_extent_fn, extra_state, true});
}

/* Types in the file */

static void free_value(struct layout *layout)
{
    free(container_of(layout, struct datatype, layout));
}

/* A file has no alignment, so a predefined type there is only a size. */
static int store_value(const struct datarep *datarep, const struct datatype *type,
                       struct datatype **stored)
{
    MPI_Aint size = type->layout.external_size;
    if (datarep->extent && face_call_extent(datarep->extent, type->handle, &size, datarep->state))
        return failure(MPI_ERR_CONVERSION, "the extent function of the datarep failed");
    if (size == MPI_UNDEFINED)
        return failure(MPI_ERR_VALUE_TOO_LARGE, "the extent in the file is too large to give");
    if (size <= 0 || size > INT_MAX)
        return failure(MPI_ERR_CONVERSION, "the extent function of the datarep gave %lld",
                       (long long)size);
    *stored = xcalloc(1, sizeof **stored);
    struct layout *layout = &(*stored)->layout;
    *layout = layout_byte;
    layout->size = layout->extent = layout->true_extent = size;
    layout->values = type->layout.values;
    layout->references = 1;
    layout->destroy = free_value;
    return MPI_SUCCESS;
}

/* The same recipe with other ingredients scales what was given in elements, and keeps what was
 * given in bytes, as the standard asks. */
static int store_derived(const struct datarep *datarep, const struct recipe *recipe,
                         struct datatype **stored)
{
    struct recipe *copy = recipe_create(recipe->combiner, recipe->type_count, recipe->types);
    for (int i = 0; i < recipe->ingredient_count; i++)
        recipe_add_array(copy, NUMBER_COUNT, recipe->ingredients[i].length,
                         recipe->ingredients[i].numbers);
    for (int64_t i = 0; i < recipe->type_count; i++) {
        int error = datarep_type(datarep, recipe->types[i], &copy->types[i]);
        if (error) {
            recipe_free(copy);
            return error;
        }
        datatype_release(recipe->types[i]);
    }
    return datatype_create(copy, stored);
}

int datarep_type(const struct datarep *datarep, struct datatype *type, struct datatype **stored)
{
    if (!datarep) {
        *stored = datatype_hold(type);
        return MPI_SUCCESS;
    }
    if (type->predefined || !type->recipe)
        return store_value(datarep, type, stored);
    return store_derived(datarep, type->recipe, stored);
}

/* Conversion */

bool datarep_converts(const struct datarep *datarep, bool writing)
{
    return datarep && (datarep == &external32 || (writing ? datarep->write : datarep->read));
}

int datarep_convert(const struct datarep *datarep, bool writing, const struct span *memory,
                    const struct layout *stored, char *bytes, int64_t size)
{
    const struct datatype *type = datatype_of(memory->layout);
    if (datarep == &external32) {
        if (writing)
            datatype_pack_external(type, memory->base, memory->count, bytes);
        else
            datatype_unpack_external_part(type, memory->base, size, bytes);
        return MPI_SUCCESS;
    }
    int64_t values = layout_values_in(stored, size);
    int64_t most = datarep->large ? values : INT_MAX - 1; /* even, so as not to part a pair */
    for (int64_t done = 0; done < values; done += most) {
        if (face_call_conversion(writing ? datarep->write : datarep->read, datarep->large,
                                 memory->base, type->handle, least(most, values - done),
                                 bytes + layout_size_of_values(stored, done), done, datarep->state))
            return failure(MPI_ERR_CONVERSION, "the %s function of the datarep failed",
                           writing ? "write" : "read");
    }
    return MPI_SUCCESS;
}
