#include "mpi/fortran/descriptor.h"

#include <stdint.h>
#include <string.h>

/* Since GCC 8. */
struct gfortran_descriptor {
    char *address;
    ptrdiff_t offset;
    size_t element_size;
    int version;
    int8_t rank;
    int8_t type;
    int16_t attribute;
    ptrdiff_t span; /* the unit of the strides */
    struct {
        ptrdiff_t stride;
        ptrdiff_t lower;
        ptrdiff_t upper;
    } dimensions[];
};

/* Its CFI_cdesc_t. */
struct flang_descriptor {
    char *address;
    size_t element_size;
    int version;
    uint8_t rank;
    int8_t type;
    uint8_t attribute;
    uint8_t extra;
    struct {
        ptrdiff_t lower;
        ptrdiff_t extent;
        ptrdiff_t stride;
    } dimensions[];
};

/* flang's type is never 0. In gfortran's, that byte would make an element of a terabyte. */
static bool is_flang(const void *descriptor)
{
    return ((const struct flang_descriptor *)descriptor)->type != 0;
}

size_t descriptor_element_size(const void *descriptor)
{
    return is_flang(descriptor) ? ((const struct flang_descriptor *)descriptor)->element_size
                                : ((const struct gfortran_descriptor *)descriptor)->element_size;
}

static struct dimension dimension_of(const void *descriptor, int index)
{
    const struct flang_descriptor *flang = descriptor;
    const struct gfortran_descriptor *gnu = descriptor;
    if (is_flang(descriptor))
        return (struct dimension){flang->dimensions[index].extent, flang->dimensions[index].stride};
    ptrdiff_t unit = gnu->span ? gnu->span : (ptrdiff_t)gnu->element_size;
    return (struct dimension){gnu->dimensions[index].upper - gnu->dimensions[index].lower + 1,
                              gnu->dimensions[index].stride * unit};
}

void descriptor_read(const void *descriptor, struct shape *shape)
{
    int rank = is_flang(descriptor) ? ((const struct flang_descriptor *)descriptor)->rank
                                    : ((const struct gfortran_descriptor *)descriptor)->rank;
    shape->address = descriptor_address(descriptor);
    shape->run = descriptor_element_size(descriptor);
    shape->rank = 0;
    for (int i = 0; i < rank && shape->address && shape->run > 0; i++) {
        struct dimension dimension = dimension_of(descriptor, i);
        if (dimension.extent <= 0) { /* it is empty, or of assumed size and so contiguous */
            shape->rank = 0;
            return;
        }
        if (shape->rank == 0 && dimension.stride == (ptrdiff_t)shape->run)
            shape->run *= dimension.extent;
        else if (dimension.extent > 1)
            shape->dimensions[shape->rank++] = dimension;
    }
}

size_t shape_size(const struct shape *shape)
{
    size_t size = shape->run;
    for (int i = 0; i < shape->rank; i++)
        size *= shape->dimensions[i].extent;
    return size;
}

void shape_copy(const struct shape *shape, char *packed, bool unpack)
{
    ptrdiff_t indices[RANK_MAX] = {0};
    ptrdiff_t offset = 0;
    for (char *end = packed + shape_size(shape); packed < end; packed += shape->run) {
        char *run = shape->address + offset;
        memcpy(unpack ? run : packed, unpack ? packed : run, shape->run);
        for (int i = 0; i < shape->rank; i++) {
            const struct dimension *dimension = &shape->dimensions[i];
            offset += dimension->stride;
            if (++indices[i] < dimension->extent)
                break;
            offset -= dimension->stride * dimension->extent;
            indices[i] = 0;
        }
    }
}
