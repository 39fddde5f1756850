#include "mpi/fortran/section.h"

#include "mpi/fortran/arguments.h"

#include <stdatomic.h>

struct refusal {
    const char *text;
    atomic_int code; /* 0 until it is first needed */
};

static struct refusal scattered = {
    .text = "this call cannot use an array section that is not contiguous (pass a whole array)"};
static struct refusal too_short = {
    .text = "the count and datatype ask for more than the array section holds"};

static void *stand_in(struct sections *sections, const struct shape *shape, bool is_written)
{
    if (shape->rank == 0)
        return shape->address;
    if (sections->may_copy)
        return staged_add(&sections->copies, shape, is_written);
    sections->refusal = &scattered;
    return NULL;
}

void *section_in(struct sections *sections, const void *descriptor, bool is_written)
{
    struct shape shape;
    descriptor_read(descriptor, &shape);
    return stand_in(sections, &shape, is_written);
}

static int vector_of(MPI_Count count, MPI_Count stride, int datatype)
{
    MPI_Datatype vector = HANDLE_UNSET;
    PMPI_Type_create_hvector_c(count, 1, stride, handle_in(KIND_DATATYPE, datatype), &vector);
    return handle_out(KIND_DATATYPE, vector);
}

static void datatype_free(int datatype)
{
    MPI_Datatype handle = handle_in(KIND_DATATYPE, datatype);
    PMPI_Type_free(&handle);
}

/* The first count items of a section are some whole slices along its last dimension, then some of
 * the next slice along the one before, and so on down to the items of one run. */
static int first_items(const struct shape *shape, MPI_Count count, int item, MPI_Count extent)
{
    int pieces[RANK_MAX + 1];
    MPI_Count ones[RANK_MAX + 1];
    MPI_Count offsets[RANK_MAX + 1] = {0};
    int slice = item;
    for (int level = 0; level <= shape->rank; level++) {
        struct dimension dimension = {(ptrdiff_t)shape->run / extent, extent};
        if (level > 0)
            dimension = shape->dimensions[level - 1];
        MPI_Count whole = level == shape->rank ? count : count % dimension.extent;
        count /= dimension.extent;
        int piece = shape->rank - level;
        pieces[piece] = vector_of(whole, dimension.stride, slice);
        ones[piece] = 1;
        for (int later = piece + 1; later <= shape->rank; later++)
            offsets[later] += whole * dimension.stride;

        int next = vector_of(dimension.extent, dimension.stride, slice);
        if (slice != item)
            datatype_free(slice);
        slice = next;
    }
    datatype_free(slice);

    struct scratch scratch;
    scratch_begin(&scratch);
    MPI_Datatype all = HANDLE_UNSET;
    PMPI_Type_create_struct_c(shape->rank + 1, ones, offsets,
                              handles_in(&scratch, KIND_DATATYPE, pieces, shape->rank + 1), &all);
    PMPI_Type_commit(&all);
    scratch_end(&scratch);
    for (int piece = 0; piece <= shape->rank; piece++)
        datatype_free(pieces[piece]);
    return handle_out(KIND_DATATYPE, all);
}

void *section_typed(struct sections *sections, const void *descriptor, bool is_written,
                    MPI_Count count, int *datatype)
{
    struct shape shape;
    descriptor_read(descriptor, &shape);
    if (shape.rank == 0 || count <= 0)
        return shape.address;

    MPI_Datatype item = handle_in(KIND_DATATYPE, *datatype);
    MPI_Count lower;
    MPI_Count extent;
    MPI_Count start;
    MPI_Count reach;
    if (PMPI_Type_get_extent_c(item, &lower, &extent) != MPI_SUCCESS ||
        PMPI_Type_get_true_extent_c(item, &start, &reach) != MPI_SUCCESS)
        return shape.address; /* the call will fail in the same way */
    MPI_Count room = (MPI_Count)shape_size(&shape) - start - reach;
    if (start < 0 || room < 0 || (extent > 0 && count - 1 > room / extent)) {
        sections->refusal = &too_short;
        return NULL;
    }
    if (extent <= 0 || start + reach > extent || shape.run % extent != 0)
        return stand_in(sections, &shape, is_written);
    *datatype = first_items(&shape, count, *datatype, extent);
    sections->datatypes[sections->datatype_count++] = *datatype;
    return shape.address;
}

int sections_refuse(const struct sections *sections, enum kind kind, int owner)
{
    int code = sections->refusal->code;
    if (code == 0) {
        PMPI_Add_error_code(MPI_ERR_BUFFER, &code);
        PMPI_Add_error_string(code, sections->refusal->text);
        sections->refusal->code = code;
    }
    void *handle = handle_in(kind, owner);
    if (kind == KIND_WIN)
        PMPI_Win_call_errhandler(handle, code);
    else if (kind == KIND_FILE)
        PMPI_File_call_errhandler(handle, code);
    else if (kind == KIND_SESSION)
        PMPI_Session_call_errhandler(handle, code);
    else
        PMPI_Comm_call_errhandler(handle, code);
    return code;
}

void sections_end(struct sections *sections, const int *request, bool is_persistent)
{
    for (int i = 0; i < sections->datatype_count; i++)
        datatype_free(sections->datatypes[i]);
    if (request)
        staged_attach(sections->copies, *request, is_persistent);
    else
        staged_finish(sections->copies);
}
