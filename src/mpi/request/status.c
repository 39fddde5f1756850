/* The calls that read and write statuses. */
#include "gen/bodies.h"
#include "mpi/datatype/datatype.h"
#include "mpi/pml/request.h"

int api_get_count(const struct statuses *status, struct datatype *datatype, int64_t *count)
{
    size_t size = face_status_at(status, 0).size;
    size_t each = datatype->layout.size;
    if (each == 0)
        *count = size == 0 ? 0 : MPI_UNDEFINED;
    else
        *count = size % each == 0 ? (int64_t)(size / each) : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int api_get_elements(const struct statuses *status, struct datatype *datatype, int64_t *count)
{
    int64_t values = layout_values_in(&datatype->layout, (int64_t)face_status_at(status, 0).size);
    *count = values < 0 ? MPI_UNDEFINED : values;
    return MPI_SUCCESS;
}

int api_status_set_elements(struct statuses *status, struct datatype *datatype, int64_t count)
{
    TRY(check_count("count", count));
    int64_t size = layout_size_of_values(&datatype->layout, count);
    if (size < 0)
        return failure(MPI_ERR_COUNT, "count is more than a message can hold");
    struct status changed = face_status_at(status, 0);
    changed.size = (size_t)size;
    face_status_put_private(status, 0, &changed);
    return MPI_SUCCESS;
}

int api_test_cancelled(const struct statuses *status, int *flag)
{
    *flag = face_status_at(status, 0).cancelled;
    return MPI_SUCCESS;
}

int api_status_get_source(const struct statuses *status, int *source)
{
    *source = face_status_at(status, 0).source;
    return MPI_SUCCESS;
}

int api_status_get_tag(const struct statuses *status, int *tag)
{
    *tag = face_status_at(status, 0).tag;
    return MPI_SUCCESS;
}

int api_status_get_error(const struct statuses *status, int *error)
{
    *error = face_status_at(status, 0).error;
    return MPI_SUCCESS;
}

int api_status_set_cancelled(struct statuses *status, int flag)
{
    struct status changed = face_status_at(status, 0);
    changed.cancelled = flag != 0;
    face_status_put_private(status, 0, &changed);
    return MPI_SUCCESS;
}

int api_status_set_source(struct statuses *status, int source)
{
    struct status changed = face_status_at(status, 0);
    changed.source = source;
    face_status_put(status, 0, &changed);
    return MPI_SUCCESS;
}

int api_status_set_tag(struct statuses *status, int tag)
{
    struct status changed = face_status_at(status, 0);
    changed.tag = tag;
    face_status_put(status, 0, &changed);
    return MPI_SUCCESS;
}

int api_status_set_error(struct statuses *status, int error)
{
    face_status_put_error(status, 0, error);
    return MPI_SUCCESS;
}
