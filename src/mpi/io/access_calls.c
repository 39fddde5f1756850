/* The calls that read and write. */
#include "gen/bodies.h"
#include "mpi/io/access.h"
#include "mpi/request/operation.h"

static void give_status(struct statuses *status, size_t size)
{
    struct status ours = status_empty;
    ours.size = size;
    if (status)
        face_status_put(status, 0, &ours);
}

static int block(struct file *file, int manner, int64_t offset, const struct span *memory,
                 struct statuses *status)
{
    size_t moved = 0;
    int error = access_file(file, manner, offset, memory, NULL, &moved);
    give_status(status, moved);
    return error;
}

/* Part of the data may be in the file already, so an access always goes on. */
static int decline_to_cancel(struct operation *operation)
{
    (void)operation;
    return MPI_SUCCESS;
}

static int start(struct file *file, int manner, int64_t offset, const struct span *memory,
                 MPI_Request *request)
{
    static const struct operation_kind kind = {.cancel = decline_to_cancel};
    struct operation *operation = operation_create(&kind, file->comm, NULL);
    int error = access_file(file, manner, offset, memory, &operation->request, NULL);
    if (error)
        operation_destroy(operation);
    else
        *request = operation->handle;
    return error;
}

static int begin(struct file *file, int manner, int64_t offset, const struct span *memory)
{
    if (file->split_manner)
        return failure(MPI_ERR_IO, "the file's last split collective has not been ended");
    TRY(access_file(file, manner, offset, memory, &file->split, NULL));
    file->split_manner = manner;
    return MPI_SUCCESS;
}

static int end(struct file *file, int manner, const void *memory, struct statuses *status)
{
    (void)memory;
    if (file->split_manner != manner)
        return failure(MPI_ERR_IO, "no split collective of this kind has been begun on the file");
    int error = request_wait(&file->split);
    file->split_manner = 0;
    give_status(status, file->split.status.size);
    return error;
}

/* At an offset */

int api_file_read_at(struct file *fh, MPI_Offset offset, const struct span *buf,
                     struct statuses *status)
{
    return block(fh, READ | AT_OFFSET, offset, buf, status);
}

int api_file_iread_at(struct file *fh, MPI_Offset offset, const struct span *buf,
                      MPI_Request *request)
{
    return start(fh, READ | AT_OFFSET, offset, buf, request);
}

int api_file_read_at_all(struct file *fh, MPI_Offset offset, const struct span *buf,
                         struct statuses *status)
{
    return block(fh, READ | AT_OFFSET | COLLECTIVE, offset, buf, status);
}

int api_file_iread_at_all(struct file *fh, MPI_Offset offset, const struct span *buf,
                          MPI_Request *request)
{
    return start(fh, READ | AT_OFFSET | COLLECTIVE, offset, buf, request);
}

int api_file_read_at_all_begin(struct file *fh, MPI_Offset offset, const struct span *buf)
{
    return begin(fh, READ | AT_OFFSET | COLLECTIVE, offset, buf);
}

int api_file_read_at_all_end(struct file *fh, void *buf, struct statuses *status)
{
    return end(fh, READ | AT_OFFSET | COLLECTIVE, buf, status);
}

int api_file_write_at(struct file *fh, MPI_Offset offset, const struct span *buf,
                      struct statuses *status)
{
    return block(fh, WRITE | AT_OFFSET, offset, buf, status);
}

int api_file_iwrite_at(struct file *fh, MPI_Offset offset, const struct span *buf,
                       MPI_Request *request)
{
    return start(fh, WRITE | AT_OFFSET, offset, buf, request);
}

int api_file_write_at_all(struct file *fh, MPI_Offset offset, const struct span *buf,
                          struct statuses *status)
{
    return block(fh, WRITE | AT_OFFSET | COLLECTIVE, offset, buf, status);
}

int api_file_iwrite_at_all(struct file *fh, MPI_Offset offset, const struct span *buf,
                           MPI_Request *request)
{
    return start(fh, WRITE | AT_OFFSET | COLLECTIVE, offset, buf, request);
}

int api_file_write_at_all_begin(struct file *fh, MPI_Offset offset, const struct span *buf)
{
    return begin(fh, WRITE | AT_OFFSET | COLLECTIVE, offset, buf);
}

int api_file_write_at_all_end(struct file *fh, const void *buf, struct statuses *status)
{
    return end(fh, WRITE | AT_OFFSET | COLLECTIVE, buf, status);
}

/* At the rank's own pointer */

int api_file_read(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, READ | AT_OWN_POINTER, 0, buf, status);
}

int api_file_iread(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, READ | AT_OWN_POINTER, 0, buf, request);
}

int api_file_read_all(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, READ | AT_OWN_POINTER | COLLECTIVE, 0, buf, status);
}

int api_file_iread_all(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, READ | AT_OWN_POINTER | COLLECTIVE, 0, buf, request);
}

int api_file_read_all_begin(struct file *fh, const struct span *buf)
{
    return begin(fh, READ | AT_OWN_POINTER | COLLECTIVE, 0, buf);
}

int api_file_read_all_end(struct file *fh, void *buf, struct statuses *status)
{
    return end(fh, READ | AT_OWN_POINTER | COLLECTIVE, buf, status);
}

int api_file_write(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, WRITE | AT_OWN_POINTER, 0, buf, status);
}

int api_file_iwrite(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, WRITE | AT_OWN_POINTER, 0, buf, request);
}

int api_file_write_all(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, WRITE | AT_OWN_POINTER | COLLECTIVE, 0, buf, status);
}

int api_file_iwrite_all(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, WRITE | AT_OWN_POINTER | COLLECTIVE, 0, buf, request);
}

int api_file_write_all_begin(struct file *fh, const struct span *buf)
{
    return begin(fh, WRITE | AT_OWN_POINTER | COLLECTIVE, 0, buf);
}

int api_file_write_all_end(struct file *fh, const void *buf, struct statuses *status)
{
    return end(fh, WRITE | AT_OWN_POINTER | COLLECTIVE, buf, status);
}

/* At the shared pointer */

int api_file_read_shared(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, READ | AT_SHARED_POINTER, 0, buf, status);
}

int api_file_iread_shared(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, READ | AT_SHARED_POINTER, 0, buf, request);
}

int api_file_read_ordered(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, READ | AT_SHARED_POINTER | COLLECTIVE, 0, buf, status);
}

int api_file_read_ordered_begin(struct file *fh, const struct span *buf)
{
    return begin(fh, READ | AT_SHARED_POINTER | COLLECTIVE, 0, buf);
}

int api_file_read_ordered_end(struct file *fh, void *buf, struct statuses *status)
{
    return end(fh, READ | AT_SHARED_POINTER | COLLECTIVE, buf, status);
}

int api_file_write_shared(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, WRITE | AT_SHARED_POINTER, 0, buf, status);
}

int api_file_iwrite_shared(struct file *fh, const struct span *buf, MPI_Request *request)
{
    return start(fh, WRITE | AT_SHARED_POINTER, 0, buf, request);
}

int api_file_write_ordered(struct file *fh, const struct span *buf, struct statuses *status)
{
    return block(fh, WRITE | AT_SHARED_POINTER | COLLECTIVE, 0, buf, status);
}

int api_file_write_ordered_begin(struct file *fh, const struct span *buf)
{
    return begin(fh, WRITE | AT_SHARED_POINTER | COLLECTIVE, 0, buf);
}

int api_file_write_ordered_end(struct file *fh, const void *buf, struct statuses *status)
{
    return end(fh, WRITE | AT_SHARED_POINTER | COLLECTIVE, buf, status);
}
