#include "mpi/datatype/layout.h"

#include "base/alloc.h"
#include "mpi/rte/failure.h"

struct layout layout_byte = {
    .size = 1,
    .extent = 1,
    .true_extent = 1,
    .dense = true,
    .contiguous = true,
    .alignment = 1,
    .values = 1,
    .external_size = 1,
};

struct range {
    bool known;
    int64_t low;
    int64_t high;
};

/* What is learnt from a layout's blocks, one after another. */
struct survey {
    struct layout *layout;
    struct range data;
    struct range implied; /* the bounds of blocks that were never resized */
    struct range stated;
    bool scattered;
    bool overflowed;
};

static int64_t add(struct survey *survey, int64_t a, int64_t b)
{
    int64_t sum = 0;
    survey->overflowed |= __builtin_add_overflow(a, b, &sum);
    return sum;
}

static int64_t multiply(struct survey *survey, int64_t a, int64_t b)
{
    int64_t product = 0;
    survey->overflowed |= __builtin_mul_overflow(a, b, &product);
    return product;
}

static int64_t width(struct survey *survey, struct range range)
{
    int64_t difference = 0;
    survey->overflowed |= __builtin_sub_overflow(range.high, range.low, &difference);
    return difference;
}

/* Stretches a range over count copies of itself, which may go downwards. */
static void repeat(struct survey *survey, struct range *range, int64_t count, int64_t step)
{
    int64_t *end = step < 0 ? &range->low : &range->high;
    *end = add(survey, *end, multiply(survey, count - 1, step));
}

/* Widens a range to take in the first so many bytes from start, in every element. */
static void cover(struct survey *survey, struct range *range, int64_t start, int64_t bytes,
                  const struct block *block, int64_t count)
{
    struct range own = {.known = true, .low = add(survey, block->displacement, start)};
    own.high = add(survey, own.low, bytes);
    repeat(survey, &own, block->length, block->layout->extent);
    repeat(survey, &own, count, survey->layout->stride);
    if (range->known) {
        own.low = range->low < own.low ? range->low : own.low;
        own.high = range->high > own.high ? range->high : own.high;
    }
    *range = own;
}

static void keep_block(struct survey *survey, struct block block, int64_t count)
{
    struct layout *layout = survey->layout;
    const struct layout *inner = block.layout;
    int64_t bytes = multiply(survey, block.length, inner->size);
    int64_t start = add(survey, block.displacement, inner->true_lower_bound);
    survey->scattered |= !block_is_run(&block) || (count > 1 && layout->stride != bytes) ||
                         (survey->data.known && start != survey->data.high);
    cover(survey, &survey->data, inner->true_lower_bound, inner->true_extent, &block, count);

    block.packed_offset = layout->size;
    layout_hold(block.layout);
    layout->blocks[layout->shape == LAYOUT_LISTED ? layout->block_count : 0] = block;
    layout->block_count += count;

    int64_t elements = multiply(survey, count, block.length);
    layout->size = add(survey, layout->size, multiply(survey, elements, inner->size));
    layout->values = add(survey, layout->values, multiply(survey, elements, inner->values));
    layout->external_size =
        add(survey, layout->external_size, multiply(survey, elements, inner->external_size));
    if (layout->alignment < inner->alignment)
        layout->alignment = inner->alignment;
    if (layout->depth <= inner->depth)
        layout->depth = inner->depth + 1;
}

/* A block with no data is dropped, but bounds that were stated for it still count. */
static void survey_block(struct survey *survey, struct block block, int64_t count)
{
    const struct layout *inner = block.layout;
    if (count == 0 || block.length == 0 || (inner->size == 0 && !inner->resized))
        return;
    struct range *bounds = inner->resized ? &survey->stated : &survey->implied;
    cover(survey, bounds, inner->lower_bound, inner->extent, &block, count);
    if (inner->size > 0)
        keep_block(survey, block, count);
}

int layout_too_large(void)
{
    return failure(MPI_ERR_ARG, "the datatype would span more than 2^63 bytes");
}

static int set_bounds(struct layout *layout, int64_t lower_bound, int64_t extent)
{
    int64_t upper_bound = 0;
    if (__builtin_add_overflow(lower_bound, extent, &upper_bound))
        return layout_too_large();
    layout->lower_bound = lower_bound;
    layout->extent = extent;
    layout->dense = layout->contiguous && (extent == layout->size || layout->size == 0);
    return MPI_SUCCESS;
}

static int conclude(struct survey *survey)
{
    struct layout *layout = survey->layout;
    struct range bounds = survey->stated.known ? survey->stated : survey->implied;
    int64_t extent = width(survey, bounds);
    layout->true_lower_bound = survey->data.low;
    layout->true_extent = width(survey, survey->data);
    layout->contiguous = !survey->scattered;
    layout->resized = survey->stated.known;
    if (survey->overflowed)
        return layout_too_large();
    if (layout->depth > LAYOUT_DEPTH_MAX)
        return failure(MPI_ERR_TYPE, "datatypes may be nested at most %d deep", LAYOUT_DEPTH_MAX);
    return set_bounds(layout, bounds.low, extent);
}

int layout_init_strided(struct layout *layout, int64_t count, int64_t stride, struct block block)
{
    layout->shape = LAYOUT_STRIDED;
    layout->stride = stride;
    layout->blocks = xmalloc(sizeof block);
    struct survey survey = {.layout = layout};
    survey_block(&survey, block, count);
    return conclude(&survey);
}

int layout_init_listed(struct layout *layout, int64_t count, struct block *blocks)
{
    layout->shape = LAYOUT_LISTED;
    layout->blocks = blocks;
    struct survey survey = {.layout = layout};
    for (int64_t i = 0; i < count; i++)
        survey_block(&survey, blocks[i], 1);
    return conclude(&survey);
}

void layout_clear(struct layout *layout)
{
    int64_t held = layout->shape == LAYOUT_LISTED ? layout->block_count : layout->block_count > 0;
    for (int64_t i = 0; i < held; i++)
        layout_release(layout->blocks[i].layout);
    free(layout->blocks);
}

static void destroy(struct layout *layout)
{
    layout_clear(layout);
    free(layout);
}

struct layout *layout_create(void)
{
    struct layout *layout = xmalloc(sizeof *layout);
    *layout = (struct layout){.references = 1, .destroy = destroy};
    return layout;
}

int layout_resize(struct layout *layout, int64_t lower_bound, int64_t extent)
{
    layout->resized = true;
    return set_bounds(layout, lower_bound, extent);
}

int layout_pad(struct layout *layout)
{
    if (layout->resized || layout->size == 0)
        return MPI_SUCCESS;
    int64_t padding = (layout->alignment - layout->extent % layout->alignment) % layout->alignment;
    int64_t extent = 0;
    if (__builtin_add_overflow(layout->extent, padding, &extent))
        return layout_too_large();
    return set_bounds(layout, layout->lower_bound, extent);
}

int64_t layout_values_in(const struct layout *layout, int64_t size)
{
    if (layout->size == 0)
        return 0;
    int64_t values = 0;
    for (;;) {
        values += size / layout->size * layout->values;
        size %= layout->size;
        if (size == 0)
            return values;
        if (layout->shape == LAYOUT_BASIC)
            return -1;
        const struct block *block = layout->blocks;
        while (layout->shape == LAYOUT_LISTED && size >= block->length * block->layout->size) {
            size -= block->length * block->layout->size;
            values += block->length * block->layout->values;
            block++;
        }
        layout = block->layout;
    }
}

int64_t layout_size_of_values(const struct layout *layout, int64_t values)
{
    if (layout->size == 0)
        return 0;
    int64_t whole = values / layout->values;
    int64_t element_size = layout->size;
    int64_t rest = 0; /* less than an element */
    for (values %= layout->values; values > 0; values %= layout->values) {
        const struct block *block = layout->blocks;
        while (layout->shape == LAYOUT_LISTED && values >= block->length * block->layout->values) {
            values -= block->length * block->layout->values;
            block++;
        }
        layout = block->layout;
        rest += block->packed_offset + values / layout->values * layout->size;
    }
    return whole > (INT64_MAX - rest) / element_size ? -1 : whole * element_size + rest;
}
