#include "mpi/io/file.h"

#include "base/alloc.h"
#include "mpi/call/hold.h"
#include "mpi/comm/construct.h"
#include "mpi/io/check.h"

/* In a context after the first, a receive fails as soon as its source has left. */
enum {
    CONTEXT_ERRANDS = COLL_CONTEXTS + 1
};

struct file *file_create(struct comm *parent, const char *name, int amode)
{
    struct file *file = xmalloc(sizeof *file);
    *file = (struct file){
        .references = 1,
        .disk = {.name = xstrdup(name), .descriptor = -1},
        .amode = amode,
        .datarep_name = "native",
    };
    object_init(&file->object, HANDLE_FILE, NULL, object_file_null.errhandler);
    file->comm = comm_create_private(parent, &file->object);
    file->context =
        context_create(file->comm->context->id + CONTEXT_ERRANDS, parent->group, parent->rank);
    list_init(&file->collectives);
    list_init(&file->errands);
    struct datatype *byte = datatype_predefined(MPI_BYTE);
    view_init(&file->view, 0, byte, byte, NULL, true);
    return file;
}

void file_release(struct file *file)
{
    if (--file->references > 0)
        return;
    context_close(file->context);
    context_release(file->context);
    comm_disown(file->comm);
    view_clear(&file->view);
    object_destroy(&file->object);
    free(file->disk.name);
    free(file->doomed);
    free(file->near);
    free(file->breakage);
    free(file);
}

void file_set_shared_pointer(struct file *file, int64_t position)
{
    file->shared_base = position;
    file->shared_epoch++;
    file->claimed = 0;
}

static void release(void *file)
{
    file_release(file);
}

int check_file(const char *name, MPI_File handle, struct file **file)
{
    *file = handle_find(HANDLE_FILE, handle);
    if (!*file) {
        describe_bad_handle(name, HANDLE_FILE, handle);
        return MPI_ERR_FILE;
    }
    if (lock_multiple)
        hold_for_call(HANDLE_FILE, handle, file_hold(*file), release);
    return MPI_SUCCESS;
}

int file_check_seekable(const struct file *file)
{
    if (file->amode & MPI_MODE_SEQUENTIAL)
        return failure(MPI_ERR_UNSUPPORTED_OPERATION, "%.300s was opened with MPI_MODE_SEQUENTIAL",
                       file->disk.name);
    return MPI_SUCCESS;
}

int file_check_writable(const struct file *file)
{
    if (!file_is_writable(file))
        return failure(MPI_ERR_READ_ONLY, "%.300s was opened with MPI_MODE_RDONLY",
                       file->disk.name);
    return MPI_SUCCESS;
}
