#include "mpi/io/view.h"

#include "base/compiler.h"
#include "mpi/call/check.h"
#include "mpi/datatype/runs.h"

/* How the values of a layout follow each other. It takes time for the layout's tree, and not for
 * its data. */
struct course {
    int64_t end; /* of the data */
    int64_t runs;
    bool overlaps; /* some block begins before the last has ended */
    bool descends; /* or even before it began */
};

static void follow(struct course *course, int64_t last_start, int64_t start)
{
    course->overlaps |= start < course->end;
    course->descends |= start < last_start;
}

static void repeat(struct course *course, int64_t start, int64_t count, int64_t step)
{
    if (count == 1)
        return;
    follow(course, start, start + step);
    if (course->runs > 1 || start + step != course->end)
        course->runs *= count;
    course->end += (count - 1) * step;
}

static struct course course_of(const struct layout *layout)
{
    if (layout->shape == LAYOUT_BASIC || layout->size == 0)
        return (struct course){.end = layout->size, .runs = 1};
    struct course whole = {.end = INT64_MIN};
    int64_t last_start = INT64_MIN;
    bool strided = layout->shape == LAYOUT_STRIDED;
    for (int64_t i = 0; i < (strided ? 1 : layout->block_count); i++) {
        const struct block *block = &layout->blocks[i];
        int64_t start = block->layout->true_lower_bound;
        struct course part = course_of(block->layout);
        repeat(&part, start, block->length, block->layout->extent);
        repeat(&part, start, strided ? layout->block_count : 1, layout->stride);
        follow(&whole, last_start, block->displacement + start);
        last_start = block->displacement + start;
        whole.end = block->displacement + part.end;
        whole.runs += part.runs;
        whole.overlaps |= part.overlaps;
        whole.descends |= part.descends;
    }
    return whole;
}

/* Programs expect ROMIO's class here. */
static int check_course(const char *name, const struct layout *layout, bool writable,
                        struct course *course)
{
    *course = course_of(layout);
    if (layout->true_lower_bound < 0 || layout->extent < 0)
        return failure(MPI_ERR_IO, "%s has a negative displacement or extent", name);
    if (course->descends)
        return failure(MPI_ERR_IO, "the displacements in %s must not decrease", name);
    if (course->overlaps && writable)
        return failure(MPI_ERR_IO,
                       "parts of %s overlap or interleave, and the file is not read-only", name);
    return MPI_SUCCESS;
}

static int measure(struct view *view, const struct layout *etype, bool writable)
{
    const struct layout *tile = &view->tile->layout;
    struct course course;
    if (etype->size == 0)
        return failure(MPI_ERR_TYPE, "etype holds no data");
    if (tile->size % etype->size)
        return failure(MPI_ERR_TYPE, "filetype holds %lld bytes, which is not a number of etypes",
                       (long long)tile->size);
    TRY(check_course("etype", etype, writable, &course));
    TRY(check_course("filetype", tile, writable, &course));
    view->unit = etype->size;
    view->tile_runs = course.runs;
    view->overlaps = course.overlaps;
    return MPI_SUCCESS;
}

int view_init(struct view *view, int64_t displacement, struct datatype *etype,
              struct datatype *filetype, const struct datarep *datarep, bool writable)
{
    *view = (struct view){.displacement = displacement, .datarep = datarep};
    TRY(datarep_type(datarep, filetype, &view->tile));
    view->etype = datatype_hold(etype);
    view->filetype = datatype_hold(filetype);

    struct datatype *stored;
    int error = datarep_type(datarep, etype, &stored);
    if (!error) {
        error = measure(view, &stored->layout, writable);
        datatype_release(stored);
    }
    if (error)
        view_clear(view);
    return error;
}

void view_copy(struct view *copy, const struct view *view)
{
    *copy = *view;
    datatype_hold(view->etype);
    datatype_hold(view->filetype);
    datatype_hold(view->tile);
}

void view_clear(struct view *view)
{
    datatype_release(view->etype);
    datatype_release(view->filetype);
    datatype_release(view->tile);
}

int view_check_range(const struct view *view, int64_t etypes, int64_t size, int64_t *position)
{
    const struct layout *tile = &view->tile->layout;
    TRY(check_natural("the offset", etypes));
    if (size > 0 && tile->size == 0)
        return failure(MPI_ERR_TYPE, "the filetype of the view has no room for data");
    int64_t end = 0;
    if (__builtin_mul_overflow(etypes, view->unit, position) ||
        __builtin_add_overflow(*position, size, &end) ||
        __builtin_mul_overflow(size ? (end - 1) / tile->size : 0, tile->extent, &end) ||
        __builtin_add_overflow(end, view->displacement, &end) ||
        __builtin_add_overflow(end, tile->true_lower_bound + tile->true_extent, &end))
        return failure(MPI_ERR_ARG, "the data would lie more than 2^63 bytes into the file");
    return MPI_SUCCESS;
}

struct lister {
    struct run_visitor visitor;
    int64_t displacement;
    struct places *places; /* or NULL, to move the displacement to the only run */
};

static void list_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                        size_t count, int64_t stride)
{
    struct lister *lister = container_of(visitor, struct lister, visitor);
    int64_t offset = lister->displacement + displacement;
    if (lister->places)
        places_add(lister->places, (struct piece){offset, (int64_t)size, (int64_t)count, stride});
    else
        lister->displacement = offset;
}

static void list_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    list_series(visitor, displacement, size, 1, 0);
}

void view_places(const struct view *view, int64_t position, int64_t size, struct places *places)
{
    struct lister lister = {{list_run, list_series}, view->displacement, places};
    places->count = 0;
    layout_visit_runs(&view->tile->layout, (size_t)position, (size_t)size, &lister.visitor);
}

int64_t view_offset(const struct view *view, int64_t position)
{
    struct lister lister = {{list_run, list_series}, view->displacement, NULL};
    layout_visit_runs(&view->tile->layout, (size_t)position, 1, &lister.visitor);
    return lister.displacement;
}

struct footprint view_footprint(const struct view *view, int64_t position, int64_t size)
{
    const struct layout *tile = &view->tile->layout;
    int64_t last = position + size - 1;
    bool one_tile = position / tile->size == last / tile->size;
    struct footprint print = {
        .first = view_offset(view, position),
        .end = view_offset(view, last) + 1,
        .size = size,
        .runs = tile->dense ? 1 : 1 + (size - 1) / (tile->size / view->tile_runs),
        .ascends = !view->overlaps && (one_tile || tile->extent >= tile->true_extent),
    };
    if (!print.ascends) {
        print.first = view_offset(view, position - position % tile->size);
        print.end = view_offset(view, last - last % tile->size) + tile->true_extent;
    }
    return print;
}

int64_t view_search(const struct view *view, int64_t low, int64_t high, int64_t offset)
{
    if (low == high || view_offset(view, low) >= offset)
        return low;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (view_offset(view, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t view_end(const struct view *view, int64_t file_size)
{
    const struct layout *tile = &view->tile->layout;
    if (file_size <= view->displacement || tile->extent == 0)
        return 0;
    int64_t tiles = (file_size - view->displacement) / tile->extent + 1;
    int64_t position = view_search(view, 0, tiles * tile->size, file_size);
    return (position + view->unit - 1) / view->unit;
}
