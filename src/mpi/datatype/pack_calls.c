/* MPI_Pack and its kin. Packed data is just what a message carries: it has no header. */
#include "gen/bodies.h"
#include "mpi/datatype/check.h"

#include <string.h>

static int measure(const char *name, int64_t count, int64_t element_size, int64_t *size)
{
    if (__builtin_mul_overflow(count, element_size, size))
        return failure(MPI_ERR_COUNT, "%s is more than memory can hold", name);
    return MPI_SUCCESS;
}

/* Takes the next so many bytes of a packed buffer, and moves the position past them. */
static int claim(const char *name, const void *buffer, int64_t buffer_size, int64_t *position,
                 int64_t size, char **bytes)
{
    TRY(check_natural("position", *position));
    if (size > 0 && size > buffer_size - *position)
        return failure(MPI_ERR_TRUNCATE, "%s has %lld bytes, too few for %lld at position %lld",
                       name, (long long)buffer_size, (long long)size, (long long)*position);
    if (size > 0 && !buffer)
        return failure(MPI_ERR_BUFFER, "%s is NULL", name);
    *bytes = displace(buffer, *position);
    *position += size;
    return MPI_SUCCESS;
}

int api_pack(const struct span *inbuf, void *outbuf, int64_t outsize, int64_t *position,
             struct comm *comm)
{
    (void)comm;
    int64_t size = inbuf->count * inbuf->layout->size;
    char *bytes = NULL;
    TRY(check_count("outsize", outsize));
    TRY(claim("outbuf", outbuf, outsize, position, size, &bytes));
    layout_pack(inbuf->layout, inbuf->base, 0, (size_t)size, bytes);
    return MPI_SUCCESS;
}

int api_unpack(const void *inbuf, int64_t insize, int64_t *position, const struct span *outbuf,
               struct comm *comm)
{
    (void)comm;
    int64_t size = outbuf->count * outbuf->layout->size;
    char *bytes = NULL;
    TRY(check_count("insize", insize));
    TRY(claim("inbuf", inbuf, insize, position, size, &bytes));
    layout_unpack(outbuf->layout, outbuf->base, 0, (size_t)size, bytes);
    return MPI_SUCCESS;
}

int api_pack_size(int64_t incount, struct datatype *datatype, struct comm *comm, int64_t *size)
{
    (void)comm;
    return measure("incount", incount, datatype->layout.size, size);
}

static int measure_external(const char *datarep, int64_t count, const struct datatype *type,
                            int64_t *size)
{
    if (strcmp(datarep, "external32") != 0)
        return failure(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%s\", not \"external32\"",
                       datarep);
    return measure("the count", count, type->layout.external_size, size);
}

int api_pack_external_size(const char *datarep, int64_t incount, struct datatype *datatype,
                           int64_t *size)
{
    return measure_external(datarep, incount, datatype, size);
}

int api_pack_external(const char *datarep, const void *inbuf, int64_t incount,
                      struct datatype *datatype, void *outbuf, int64_t outsize, int64_t *position)
{
    int64_t size = 0;
    char *bytes = NULL;
    TRY(check_span("inbuf", &(struct span){(void *)inbuf, incount, &datatype->layout}));
    TRY(measure_external(datarep, incount, datatype, &size));
    TRY(check_count("outsize", outsize));
    TRY(claim("outbuf", outbuf, outsize, position, size, &bytes));
    datatype_pack_external(datatype, inbuf, incount, bytes);
    return MPI_SUCCESS;
}

int api_unpack_external(const char *datarep, const void *inbuf, int64_t insize, int64_t *position,
                        void *outbuf, int64_t outcount, struct datatype *datatype)
{
    int64_t size = 0;
    char *bytes = NULL;
    TRY(check_span("outbuf", &(struct span){outbuf, outcount, &datatype->layout}));
    TRY(measure_external(datarep, outcount, datatype, &size));
    TRY(check_count("insize", insize));
    TRY(claim("inbuf", inbuf, insize, position, size, &bytes));
    datatype_unpack_external(datatype, outbuf, outcount, bytes);
    return MPI_SUCCESS;
}
