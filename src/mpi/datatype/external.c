/* external32: big-endian values of fixed sizes. It differs from our own form in byte order, in the
 * sizes of long and wchar_t, and in that a long double is IEEE 754's binary128. */
#include "mpi/datatype/datatype.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are reversed to be big-endian");

struct converter {
    unsigned char *next; /* in the external form */
    bool unpacking;
    const unsigned char *end; /* where to stop sooner, or NULL */
};

static void copy_reversed(unsigned char *to, const unsigned char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[size - 1 - i];
}

static bool is_long_double(const struct datatype *type)
{
    return type->scalar == SCALAR_LONG_DOUBLE || type->scalar == SCALAR_LONG_DOUBLE_COMPLEX;
}

static void export_number(const struct datatype *type, const unsigned char *number,
                          unsigned char *out, size_t external_size)
{
    quad wide = 0;
    if (is_long_double(type)) {
        long double value = 0;
        memcpy(&value, number, sizeof value);
        wide = value;
        number = (const unsigned char *)&wide;
    }
    copy_reversed(out, number, external_size);
}

static void import_number(const struct datatype *type, unsigned char *number, size_t size,
                          const unsigned char *in, size_t external_size)
{
    bool negative = type->scalar == SCALAR_INT64 && in[0] > INT8_MAX;
    memset(number, negative ? UINT8_MAX : 0, size);
    copy_reversed(number, in, external_size);
    if (is_long_double(type)) {
        quad wide = 0;
        memcpy(&wide, number, sizeof wide);
        long double value = (long double)wide;
        memcpy(number, &value, sizeof value);
    }
}

static void convert_values(struct converter *converter, const struct datatype *type, char *base,
                           int64_t count)
{
    int64_t parts = type->family == FAMILY_COMPLEX ? 2 : 1;
    size_t size = (size_t)(type->layout.size / parts);
    size_t external_size = (size_t)(type->layout.external_size / parts);
    unsigned char *number = (unsigned char *)base;
    for (int64_t i = 0; i < count * parts && converter->next != converter->end; i++) {
        if (converter->unpacking)
            import_number(type, number, size, converter->next, external_size);
        else
            export_number(type, number, converter->next, external_size);
        number += size;
        converter->next += external_size;
    }
}

static void convert(struct converter *converter, const struct layout *layout, char *base,
                    int64_t count)
{
    if (layout->shape == LAYOUT_BASIC) {
        convert_values(converter, datatype_of(layout), base, count);
        return;
    }
    for (int64_t element = 0; element < count && layout->size > 0; element++) {
        for (int64_t i = 0; i < layout->block_count; i++) {
            const struct block *block = &layout->blocks[layout->shape == LAYOUT_LISTED ? i : 0];
            char *start = displace(base, block->displacement + i * layout->stride);
            convert(converter, block->layout, start, block->length);
        }
        base = displace(base, layout->extent);
    }
}

void datatype_pack_external(const struct datatype *type, const void *base, int64_t count, void *out)
{
    struct converter converter = {.next = out};
    convert(&converter, &type->layout, (char *)base, count);
}

void datatype_unpack_external(const struct datatype *type, void *base, int64_t count,
                              const void *in)
{
    struct converter converter = {.next = (unsigned char *)in, .unpacking = true};
    convert(&converter, &type->layout, base, count);
}

void datatype_unpack_external_part(const struct datatype *type, void *base, int64_t size,
                                   const void *in)
{
    struct converter converter = {(unsigned char *)in, true, (const unsigned char *)in + size};
    if (size > 0)
        convert(&converter, &type->layout, base, (size - 1) / type->layout.external_size + 1);
}
