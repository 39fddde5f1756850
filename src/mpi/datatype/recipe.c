#include "mpi/datatype/recipe.h"

#include "base/alloc.h"

#include <inttypes.h>

struct recipe *recipe_create(int combiner, int64_t type_count, struct datatype *const *types)
{
    struct recipe *recipe = xmalloc(sizeof *recipe);
    *recipe = (struct recipe){
        .combiner = combiner,
        .type_count = type_count,
        .types = xcalloc((size_t)type_count, sizeof(struct datatype *)),
    };
    for (int64_t i = 0; i < type_count; i++)
        recipe->types[i] = datatype_hold(types[i]);
    return recipe;
}

void recipe_free(struct recipe *recipe)
{
    for (int i = 0; i < recipe->ingredient_count; i++)
        free(recipe->ingredients[i].numbers);
    for (int64_t i = 0; i < recipe->type_count; i++)
        datatype_release(recipe->types[i]);
    free(recipe->types);
    free(recipe);
}

static int64_t *add_room(struct recipe *recipe, enum number_kind kind, int64_t length)
{
    int64_t *numbers = xcalloc((size_t)length, sizeof *numbers);
    recipe->ingredients[recipe->ingredient_count++] = (struct ingredient){kind, length, numbers};
    return numbers;
}

void recipe_add(struct recipe *recipe, enum number_kind kind, int64_t number)
{
    *add_room(recipe, kind, 1) = number;
}

int64_t *recipe_add_array(struct recipe *recipe, enum number_kind kind, int64_t length,
                          const void *numbers)
{
    int64_t *copy = add_room(recipe, kind, length);
    for (int64_t i = 0; i < length; i++)
        copy[i] = kind == NUMBER_INT ? ((const int *)numbers)[i] : ((const int64_t *)numbers)[i];
    return copy;
}

int64_t recipe_count(const struct recipe *recipe, enum number_kind kind)
{
    int64_t count = 0;
    for (int i = 0; i < recipe->ingredient_count; i++)
        if (recipe->ingredients[i].kind == kind)
            count += recipe->ingredients[i].length;
    return count;
}

void recipe_read(const struct recipe *recipe, enum number_kind kind, void *numbers)
{
    int64_t count = 0;
    for (int i = 0; i < recipe->ingredient_count; i++) {
        const struct ingredient *ingredient = &recipe->ingredients[i];
        for (int64_t j = 0; j < ingredient->length && ingredient->kind == kind; j++) {
            if (kind == NUMBER_INT)
                ((int *)numbers)[count++] = (int)ingredient->numbers[j];
            else
                ((int64_t *)numbers)[count++] = ingredient->numbers[j];
        }
    }
}

static int64_t number(const struct recipe *recipe, int argument)
{
    return recipe->ingredients[argument].numbers[0];
}

static int init_contiguous(struct layout *layout, const struct recipe *recipe, int64_t count)
{
    struct block block = {.length = count, .layout = &recipe->types[0]->layout};
    return layout_init_strided(layout, 1, 0, block);
}

static int refuse_blocklength(int64_t length)
{
    return failure(MPI_ERR_ARG, "blocklength is %" PRId64 ", which is negative", length);
}

/* The unit is the number of bytes in one step of a stride or a displacement. */
static int init_vector(struct layout *layout, const struct recipe *recipe, int64_t unit)
{
    struct block block = {.length = number(recipe, 1), .layout = &recipe->types[0]->layout};
    if (block.length < 0)
        return refuse_blocklength(block.length);
    int64_t stride = 0;
    if (__builtin_mul_overflow(number(recipe, 2), unit, &stride))
        return layout_too_large();
    return layout_init_strided(layout, number(recipe, 0), stride, block);
}

/* A recipe may have one length, or one type, for all its blocks. */
static int init_indexed(struct layout *layout, const struct recipe *recipe, int64_t unit)
{
    const struct ingredient *lengths = &recipe->ingredients[1];
    bool one_length = recipe->combiner == MPI_COMBINER_INDEXED_BLOCK ||
                      recipe->combiner == MPI_COMBINER_HINDEXED_BLOCK;
    if (one_length && lengths->numbers[0] < 0)
        return refuse_blocklength(lengths->numbers[0]);
    for (int64_t i = 0; i < lengths->length; i++)
        if (lengths->numbers[i] < 0)
            return failure(MPI_ERR_ARG,
                           "array_of_blocklengths[%" PRId64 "] is %" PRId64 ", which is negative",
                           i, lengths->numbers[i]);

    int64_t count = number(recipe, 0);
    struct block *blocks = xcalloc((size_t)count, sizeof *blocks);
    bool overflowed = false;
    for (int64_t i = 0; i < count; i++) {
        blocks[i].length = lengths->numbers[one_length ? 0 : i];
        blocks[i].layout = &recipe->types[recipe->type_count > 1 ? i : 0]->layout;
        overflowed |= __builtin_mul_overflow(recipe->ingredients[2].numbers[i], unit,
                                             &blocks[i].displacement);
    }
    int error = layout_init_listed(layout, count, blocks);
    return overflowed ? layout_too_large() : error;
}

static int init_struct(struct layout *layout, const struct recipe *recipe)
{
    int error = init_indexed(layout, recipe, 1);
    return error ? error : layout_pad(layout);
}

static int init_resized(struct layout *layout, const struct recipe *recipe)
{
    int error = init_contiguous(layout, recipe, 1);
    return error ? error : layout_resize(layout, number(recipe, 0), number(recipe, 1));
}

static int build(struct datatype *type, const struct recipe *recipe)
{
    struct layout *layout = &type->layout;
    switch (recipe->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return init_contiguous(layout, recipe, number(recipe, 0));
    case MPI_COMBINER_VECTOR:
        return init_vector(layout, recipe, recipe->types[0]->layout.extent);
    case MPI_COMBINER_HVECTOR:
        return init_vector(layout, recipe, 1);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
        return init_indexed(layout, recipe, recipe->types[0]->layout.extent);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return init_indexed(layout, recipe, 1);
    case MPI_COMBINER_STRUCT:
        return init_struct(layout, recipe);
    case MPI_COMBINER_SUBARRAY:
        return layout_init_subarray(layout, recipe);
    case MPI_COMBINER_DARRAY:
        return layout_init_darray(layout, recipe);
    case MPI_COMBINER_RESIZED:
        return init_resized(layout, recipe);
    default: /* a duplicate, or one of Fortran's kinds: another name for the same values */
        type->committed = recipe->types[0]->committed;
        type->scalar = recipe->types[0]->scalar;
        type->family = recipe->types[0]->family;
        return init_contiguous(layout, recipe, 1);
    }
}

static void destroy(struct layout *layout)
{
    struct datatype *type = container_of(layout, struct datatype, layout);
    if (type->forget)
        type->forget(type);
    layout_clear(layout);
    recipe_free(type->recipe);
    free(type);
}

int datatype_create(struct recipe *recipe, struct datatype **type)
{
    struct datatype *made = xmalloc(sizeof *made);
    *made = (struct datatype){.layout = {.references = 1, .destroy = destroy}, .recipe = recipe};
    int error = build(made, recipe);
    if (error) {
        destroy(&made->layout);
        return error;
    }
    *type = made;
    return MPI_SUCCESS;
}
