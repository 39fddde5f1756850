/* Random datatypes, held against a model that lists every basic value one by one. */
#include "base/alloc.h"
#include "lib/tap.h"
#include "mpi/datatype/recipe.h"
#include "mpi/datatype/runs.h"

enum {
    ROUNDS = 3000,
    DEPTH = 3,
    BLOCKS_MAX = 4,
    DIMENSIONS_MAX = 3,
    VALUES_MAX = 2000,
    FILLER = 0xee,
};

struct value {
    int64_t offset;
    int64_t size;
};

struct bounds {
    bool known;
    int64_t low;
    int64_t high;
};

struct model {
    struct datatype *type;
    struct value *values;
    int64_t count;
    int64_t size;
    int64_t alignment;
    struct bounds bounds[2]; /* those that the data implies, and those that were stated */
};

static int64_t between(int64_t least, int64_t most)
{
    return least + (int64_t)tap_random((uint64_t)(most - least + 1));
}

static void widen(struct bounds *bounds, int64_t low, int64_t high)
{
    bounds->low = bounds->known && bounds->low < low ? bounds->low : low;
    bounds->high = bounds->known && bounds->high > high ? bounds->high : high;
    bounds->known = true;
}

static struct bounds bounds_of(const struct model *model)
{
    return model->bounds[model->bounds[1].known];
}

static int64_t extent_of(const struct model *model)
{
    return bounds_of(model).high - bounds_of(model).low;
}

static void add_value(struct model *model, int64_t offset, int64_t size)
{
    model->values = xreallocarray(model->values, (size_t)model->count + 1, sizeof *model->values);
    model->values[model->count++] = (struct value){offset, size};
    model->size += size;
    model->alignment = size > model->alignment ? size : model->alignment;
}

static void add_elements(struct model *model, const struct model *part, int64_t offset,
                         int64_t count)
{
    struct bounds bounds = bounds_of(part);
    for (; count > 0; count--, offset += extent_of(part)) {
        for (int64_t i = 0; i < part->count; i++)
            add_value(model, offset + part->values[i].offset, part->values[i].size);
        if (bounds.known)
            widen(&model->bounds[part->bounds[1].known], offset + bounds.low, offset + bounds.high);
    }
}

static void model_free(struct model *model)
{
    datatype_release(model->type);
    free(model->values);
}

static struct model random_basic(void)
{
    static const struct {
        MPI_Datatype handle;
        int64_t extent;
        struct value values[2];
    } basics[] = {
        {MPI_CHAR, 1, {{0, 1}}},
        {MPI_SHORT, 2, {{0, 2}}},
        {MPI_INT, 4, {{0, 4}}},
        {MPI_DOUBLE, 8, {{0, 8}}},
        {MPI_SHORT_INT, 8, {{0, 2}, {4, 4}}},
        {MPI_DOUBLE_INT, 16, {{0, 8}, {8, 4}}},
    };
    size_t choice = tap_random(COUNT_OF(basics));
    struct model model = {.type = datatype_predefined(basics[choice].handle)};
    if (!model.type)
        abort();
    for (int i = 0; i < 2 && basics[choice].values[i].size; i++)
        add_value(&model, basics[choice].values[i].offset, basics[choice].values[i].size);
    widen(&model.bounds[0], 0, basics[choice].extent);
    return model;
}

/* Each of these adds a constructor's arguments to the recipe, and their meaning to the model. */

static void make_vector(struct model *model, struct recipe *recipe, const struct model *parts)
{
    int64_t count = between(0, BLOCKS_MAX);
    int64_t length = 1;
    int64_t stride = 1;
    recipe_add(recipe, NUMBER_INT, count);
    if (recipe->combiner != MPI_COMBINER_CONTIGUOUS) {
        length = between(0, 3);
        stride = recipe->combiner == MPI_COMBINER_VECTOR ? between(-4, 4) : between(-40, 40);
        recipe_add(recipe, NUMBER_INT, length);
        recipe_add(recipe, NUMBER_INT, stride);
    }
    int64_t unit = recipe->combiner == MPI_COMBINER_HVECTOR ? 1 : extent_of(parts);
    for (int64_t i = 0; i < count; i++)
        add_elements(model, parts, i * stride * unit, length);
}

static void make_indexed(struct model *model, struct recipe *recipe, const struct model *parts)
{
    int combiner = recipe->combiner;
    bool is_struct = combiner == MPI_COMBINER_STRUCT;
    bool one_length =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_elements = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    int64_t count = is_struct ? recipe->type_count : between(0, BLOCKS_MAX);
    int64_t lengths[BLOCKS_MAX] = {between(0, 3)};
    int64_t places[BLOCKS_MAX] = {0};
    int64_t next = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct model *part = &parts[is_struct ? i : 0];
        lengths[i] = one_length ? lengths[0] : between(0, 3);
        /* Blocks often abut, since that is when a layout may wrongly be taken for one run. */
        places[i] = between(0, 1) ? next : between(-20, 20);
        next = places[i] + lengths[i] * (in_elements ? 1 : extent_of(part));
        add_elements(model, part, places[i] * (in_elements ? extent_of(part) : 1), lengths[i]);
    }
    recipe_add(recipe, NUMBER_COUNT, count);
    recipe_add_array(recipe, NUMBER_COUNT, one_length ? 1 : count, lengths);
    recipe_add_array(recipe, NUMBER_COUNT, count, places);
    while (is_struct && model->count && !model->bounds[1].known &&
           extent_of(model) % model->alignment)
        model->bounds[0].high++;
}

static void make_resized(struct model *model, struct recipe *recipe, const struct model *parts)
{
    int64_t low = between(-8, 8);
    int64_t extent = between(0, 1) ? parts->size : between(-16, 48);
    recipe_add(recipe, NUMBER_ADDRESS, low);
    recipe_add(recipe, NUMBER_ADDRESS, extent);
    add_elements(model, parts, 0, 1);
    model->bounds[1] = (struct bounds){true, low, low + extent};
}

/* An array, and for each dimension one bit for every index that is taken. */
struct array {
    int dimensions;
    int order;
    int sizes[DIMENSIONS_MAX];
    unsigned taken[DIMENSIONS_MAX];
};

static struct array random_array(void)
{
    struct array array = {
        .dimensions = (int)between(1, DIMENSIONS_MAX),
        .order = between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN,
    };
    for (int i = 0; i < array.dimensions; i++)
        array.sizes[i] = (int)between(1, 14 / array.dimensions);
    return array;
}

static void add_array(struct model *model, const struct array *array, const struct model *part)
{
    int total = 1;
    for (int i = 0; i < array->dimensions; i++)
        total *= array->sizes[i];
    for (int element = 0; element < total; element++) {
        bool taken = true;
        for (int i = 0, rest = element; i < array->dimensions; i++) {
            int dimension = array->order == MPI_ORDER_C ? array->dimensions - 1 - i : i;
            taken &= array->taken[dimension] >> rest % array->sizes[dimension] & 1;
            rest /= array->sizes[dimension];
        }
        add_elements(model, part, element * extent_of(part), taken);
    }
    model->bounds[1] = (struct bounds){true, 0, total * extent_of(part)};
}

static void make_subarray(struct model *model, struct recipe *recipe, const struct model *parts)
{
    struct array array = random_array();
    int lengths[DIMENSIONS_MAX];
    int starts[DIMENSIONS_MAX];
    for (int i = 0; i < array.dimensions; i++) {
        lengths[i] = (int)between(1, array.sizes[i]);
        starts[i] = (int)between(0, array.sizes[i] - lengths[i]);
        array.taken[i] = ((1U << lengths[i]) - 1) << starts[i];
    }
    recipe_add(recipe, NUMBER_INT, array.dimensions);
    recipe_add_array(recipe, NUMBER_INT, array.dimensions, array.sizes);
    recipe_add_array(recipe, NUMBER_INT, array.dimensions, lengths);
    recipe_add_array(recipe, NUMBER_INT, array.dimensions, starts);
    recipe_add(recipe, NUMBER_INT, array.order);
    add_array(model, &array, parts);
}

static void make_darray(struct model *model, struct recipe *recipe, const struct model *parts)
{
    struct array array = random_array();
    int distributions[DIMENSIONS_MAX];
    int arguments[DIMENSIONS_MAX];
    int grid[DIMENSIONS_MAX];
    int processes = 1;
    int rank = 0;
    for (int i = 0; i < array.dimensions; i++) {
        distributions[i] = (int)between(MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC);
        grid[i] = distributions[i] == MPI_DISTRIBUTE_NONE ? 1 : (int)between(1, 3);
        int least =
            distributions[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : (array.sizes[i] - 1) / grid[i] + 1;
        int length = least + (int)between(0, 2);
        arguments[i] = length == least ? DARRAY_DEFAULT_ARGUMENT : length;
        int place = (int)between(0, grid[i] - 1);
        for (int index = 0; index < array.sizes[i]; index++)
            array.taken[i] |= (unsigned)(index / length % grid[i] == place) << index;
        processes *= grid[i];
        rank = rank * grid[i] + place;
    }
    recipe_add(recipe, NUMBER_INT, processes);
    recipe_add(recipe, NUMBER_INT, rank);
    recipe_add(recipe, NUMBER_INT, array.dimensions);
    const int *lists[] = {array.sizes, distributions, arguments, grid};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        recipe_add_array(recipe, NUMBER_INT, array.dimensions, lists[i]);
    recipe_add(recipe, NUMBER_INT, array.order);
    add_array(model, &array, parts);
}

static struct model random_model(int depth)
{
    static const struct {
        int combiner;
        void (*make)(struct model *model, struct recipe *recipe, const struct model *parts);
    } makers[] = {
        {MPI_COMBINER_CONTIGUOUS, make_vector},      {MPI_COMBINER_VECTOR, make_vector},
        {MPI_COMBINER_HVECTOR, make_vector},         {MPI_COMBINER_INDEXED, make_indexed},
        {MPI_COMBINER_HINDEXED, make_indexed},       {MPI_COMBINER_INDEXED_BLOCK, make_indexed},
        {MPI_COMBINER_HINDEXED_BLOCK, make_indexed}, {MPI_COMBINER_STRUCT, make_indexed},
        {MPI_COMBINER_RESIZED, make_resized},        {MPI_COMBINER_SUBARRAY, make_subarray},
        {MPI_COMBINER_DARRAY, make_darray},
    };
    if (depth == 0)
        return random_basic();
    size_t choice = tap_random(COUNT_OF(makers));
    int64_t part_count =
        makers[choice].combiner == MPI_COMBINER_STRUCT ? between(0, BLOCKS_MAX) : 1;
    struct model parts[BLOCKS_MAX] = {0};
    struct datatype *types[BLOCKS_MAX] = {0};
    for (int64_t i = 0; i < part_count; i++) {
        parts[i] = random_model((int)between(0, 1) * (depth - 1));
        types[i] = parts[i].type;
    }
    struct model model = {0};
    struct recipe *recipe = recipe_create(makers[choice].combiner, part_count, types);
    makers[choice].make(&model, recipe, parts);
    if (!CHECK_EQUAL(datatype_create(recipe, &model.type), MPI_SUCCESS))
        abort();
    for (int64_t i = 0; i < part_count; i++)
        model_free(&parts[i]);
    if (model.count <= VALUES_MAX)
        return model;
    model_free(&model);
    return random_basic();
}

/* A few elements of a random type in random memory, and what packing them must give. */
struct sample {
    struct model element;
    struct model all;
    int64_t count;
    const struct layout *layout;
    size_t memory_size;
    int64_t origin; /* where in the memory the elements' base is */
    char *memory;
    char *packed;
    size_t size;
};

static struct bounds data_bounds(const struct model *model)
{
    struct bounds bounds = {0};
    for (int64_t i = 0; i < model->count; i++)
        widen(&bounds, model->values[i].offset, model->values[i].offset + model->values[i].size);
    return bounds;
}

static void for_many_samples(void (*check)(const struct sample *sample))
{
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sample = {.element = random_model(DEPTH), .count = between(1, 3)};
        add_elements(&sample.all, &sample.element, 0, sample.count);
        struct bounds bounds = data_bounds(&sample.all);
        sample.layout = &sample.element.type->layout;
        sample.origin = -bounds.low;
        sample.memory_size = (size_t)(bounds.high - bounds.low);
        sample.memory = xmalloc(sample.memory_size);
        sample.packed = xmalloc((size_t)sample.all.size);
        for (size_t i = 0; i < sample.memory_size; i++)
            sample.memory[i] = (char)tap_random(FILLER);
        for (int64_t i = 0; i < sample.all.count; i++) {
            struct value value = sample.all.values[i];
            memcpy(sample.packed + sample.size, &sample.memory[sample.origin + value.offset],
                   (size_t)value.size);
            sample.size += (size_t)value.size;
        }
        check(&sample);
        free(sample.memory);
        free(sample.packed);
        free(sample.all.values);
        model_free(&sample.element);
    }
}

static char *blank_memory(const struct sample *sample)
{
    return memset(xmalloc(sample->memory_size), FILLER, sample->memory_size);
}

/* The memory, which this frees, must have the sample's values and nothing between them. */
static void check_restored(const struct sample *sample, char *memory)
{
    char *expected = blank_memory(sample);
    for (int64_t i = 0; i < sample->all.count; i++) {
        int64_t at = sample->origin + sample->all.values[i].offset;
        memcpy(expected + at, sample->memory + at, (size_t)sample->all.values[i].size);
    }
    CHECK(memcmp(memory, expected, sample->memory_size) == 0);
    free(expected);
    free(memory);
}

static void check_bounds(const struct sample *sample)
{
    struct bounds data = data_bounds(&sample->element);
    CHECK_EQUAL(sample->layout->size, sample->element.size);
    CHECK_EQUAL(sample->layout->lower_bound, bounds_of(&sample->element).low);
    CHECK_EQUAL(sample->layout->extent, extent_of(&sample->element));
    CHECK_EQUAL(sample->layout->true_lower_bound, data.low);
    CHECK_EQUAL(sample->layout->true_extent, data.high - data.low);
}

static void check_pieces(const struct sample *sample)
{
    char *packed = xmalloc(sample->size);
    char *memory = blank_memory(sample);
    for (size_t offset = 0, size = 0; offset < sample->size; offset += size) {
        size = min_size(sample->size - offset, tap_random(between(0, 1) ? 12 : sample->size + 1));
        layout_pack(sample->layout, displace(sample->memory, sample->origin), offset, size,
                    packed + offset);
        layout_unpack(sample->layout, displace(memory, sample->origin), offset, size,
                      sample->packed + offset);
    }
    CHECK(memcmp(packed, sample->packed, sample->size) == 0);
    check_restored(sample, memory);
    free(packed);
}

/* The displacement of each packed byte that has been visited. */
struct trail {
    struct run_visitor visitor;
    int64_t *places;
    size_t count;
    size_t room;
};

static void note_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    struct trail *trail = container_of(visitor, struct trail, visitor);
    if (!CHECK(size > 0 && size <= trail->room - trail->count))
        return;
    for (size_t i = 0; i < size; i++)
        trail->places[trail->count++] = displacement + (int64_t)i;
}

static void note_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                        size_t count, int64_t stride)
{
    CHECK(count > 0);
    for (size_t i = 0; i < count; i++)
        note_run(visitor, displacement + (int64_t)i * stride, size);
}

static void check_runs(const struct sample *sample)
{
    int64_t offset = between(0, (int64_t)sample->size);
    size_t size = tap_random(sample->size - (size_t)offset + 1);
    struct trail trail = {{note_run, note_series}, xcalloc(size + 1, sizeof(int64_t)), 0, size};
    layout_visit_runs(sample->layout, (size_t)offset, size, &trail.visitor);
    CHECK_EQUAL(trail.count, size);
    int64_t at = -offset;
    for (int64_t i = 0; i < sample->all.count; i++)
        for (int64_t byte = 0; byte < sample->all.values[i].size; byte++, at++)
            if (at >= 0 && at < (int64_t)size)
                CHECK_EQUAL(trail.places[at], sample->all.values[i].offset + byte);
    free(trail.places);
}

static void check_copy(const struct sample *sample)
{
    char *memory = blank_memory(sample);
    layout_copy(sample->layout, displace(sample->memory, sample->origin), sample->layout,
                displace(memory, sample->origin), sample->size);
    check_restored(sample, memory);
}

static void check_values(const struct sample *sample)
{
    for (int64_t i = 0, size = 0; i < sample->all.count; size += sample->all.values[i++].size) {
        CHECK_EQUAL(layout_values_in(sample->layout, size), i);
        CHECK_EQUAL(layout_size_of_values(sample->layout, i), size);
        if (sample->all.values[i].size > 1)
            CHECK_EQUAL(layout_values_in(sample->layout, size + 1), -1);
    }
}

static void check_external(const struct sample *sample)
{
    char *external = xmalloc(sample->size);
    char *memory = blank_memory(sample);
    CHECK_EQUAL(sample->layout->external_size, sample->element.size);
    datatype_pack_external(sample->element.type, displace(sample->memory, sample->origin),
                           sample->count, external);
    for (int64_t i = 0, at = 0; i < sample->all.count; at += sample->all.values[i++].size)
        for (int64_t byte = 0, size = sample->all.values[i].size; byte < size; byte++)
            CHECK_EQUAL(external[at + byte], sample->packed[at + size - 1 - byte]);
    datatype_unpack_external(sample->element.type, displace(memory, sample->origin), sample->count,
                             external);
    check_restored(sample, memory);
    free(external);
}

static void sizes_and_bounds_follow_from_the_values(void)
{
    for_many_samples(check_bounds);
}

static void packing_and_unpacking_work_in_pieces_of_any_size(void)
{
    for_many_samples(check_pieces);
}

static void the_runs_of_any_piece_are_its_bytes_in_order(void)
{
    for_many_samples(check_runs);
}

static void a_copy_touches_the_values_and_nothing_else(void)
{
    for_many_samples(check_copy);
}

static void the_values_in_part_of_a_message_are_counted(void)
{
    for_many_samples(check_values);
}

static void external32_reverses_each_value(void)
{
    for_many_samples(check_external);
}

static void each_predefined_type_is_found_by_its_own_handle(void)
{
    for (int i = 0; i < DATATYPE_HANDLES; i++)
        if (datatype_table[i])
            CHECK(datatype_predefined(datatype_table[i]->handle) == datatype_table[i]);
    CHECK(!datatype_predefined(MPI_DATATYPE_NULL));
}

int main(void)
{
    TEST(sizes_and_bounds_follow_from_the_values);
    TEST(packing_and_unpacking_work_in_pieces_of_any_size);
    TEST(the_runs_of_any_piece_are_its_bytes_in_order);
    TEST(a_copy_touches_the_values_and_nothing_else);
    TEST(the_values_in_part_of_a_message_are_counted);
    TEST(external32_reverses_each_value);
    TEST(each_predefined_type_is_found_by_its_own_handle);
    return tap_done();
}
