/* The calls that ask about an open file or change its state. A collective one changes nothing until
 * every rank has found its arguments good, and gives all the same error otherwise. */
#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/comm/group.h"
#include "mpi/io/access.h"
#include "mpi/io/agree.h"
#include "mpi/io/hints.h"
#include "mpi/io/service.h"

int api_file_get_amode(struct file *fh, int *amode)
{
    *amode = fh->amode;
    return MPI_SUCCESS;
}

int api_file_get_group(struct file *fh, MPI_Group *group)
{
    *group = group_create(roster_hold(fh->comm->group), fh->comm->session);
    return MPI_SUCCESS;
}

/* Hints */

int api_file_get_info(struct file *fh, MPI_Info *info_used)
{
    struct info *info = info_create(NULL);
    hints_describe(fh, info);
    *info_used = info->handle;
    return MPI_SUCCESS;
}

static void take_hints(struct errand *errand, const struct info *info)
{
    struct tuning tuning = errand->file->tuning;
    hints_read(info, &tuning);
    agree_with_first(errand, &tuning, sizeof tuning);
    if (!errand->error)
        errand->file->tuning = tuning;
}

int api_file_set_info(struct file *fh, struct info *info)
{
    struct errand errand;
    access_settle(fh, &errand);
    take_hints(&errand, info);
    return errand_finish(&errand);
}

/* Size */

int api_file_get_size(struct file *fh, MPI_Offset *size)
{
    return service_size(fh, size);
}

static int change_size(struct file *file, int64_t size,
                       int (*change)(const struct disk *disk, int64_t size))
{
    struct errand errand;
    access_settle(file, &errand);
    errand_note(&errand, check_natural("size", size));
    errand_note(&errand, file_check_writable(file));
    errand_note(&errand, file_check_seekable(file));
    agree_on_argument(&errand, "size", size);
    if (!errand.error && file->comm->rank == 0) {
        errand_leave(&errand);
        int error = change(&file->disk, size);
        errand_return(&errand);
        errand_note(&errand, error);
    }
    agree_on_outcome(&errand);
    return errand_finish(&errand);
}

int api_file_set_size(struct file *fh, MPI_Offset size)
{
    return change_size(fh, size, disk_resize);
}

int api_file_preallocate(struct file *fh, MPI_Offset size)
{
    return change_size(fh, size, disk_allocate);
}

/* Consistency */

int api_file_get_atomicity(struct file *fh, int *flag)
{
    *flag = fh->atomic;
    return MPI_SUCCESS;
}

int api_file_set_atomicity(struct file *fh, int flag)
{
    struct errand errand;
    access_settle(fh, &errand);
    agree_on_argument(&errand, "flag", flag != 0);
    if (!errand.error)
        fh->atomic = flag;
    return errand_finish(&errand);
}

/* A host has one cache, so one rank of each empties it, after all have written. */
int api_file_sync(struct file *fh)
{
    struct errand errand;
    access_settle(fh, &errand);
    agree_on_outcome(&errand);
    for (int i = 0; i < fh->near_hosts; i++) {
        if (fh->near[i] != fh->comm->rank || !file_is_writable(fh))
            continue;
        errand_leave(&errand);
        int error = disk_sync(&fh->disk);
        errand_return(&errand);
        errand_note(&errand, error);
    }
    agree_on_outcome(&errand);
    return errand_finish(&errand);
}

/* Views */

/* An etype that the view has no room for lies where the view starts. */
static int byte_offset(const struct view *view, int64_t etypes, int64_t *offset)
{
    bool has_room = view->tile->layout.size > 0;
    int64_t position = 0;
    TRY(view_check_range(view, etypes, has_room, &position));
    *offset = has_room ? view_offset(view, position) : view->displacement;
    return MPI_SUCCESS;
}

int api_file_get_byte_offset(struct file *fh, MPI_Offset offset, MPI_Offset *disp)
{
    return byte_offset(&fh->view, offset, disp);
}

/* In sequential mode it is where the shared pointer is. Other MPIs take any displacement there. */
static int resolve_displacement(struct errand *errand, int64_t *displacement)
{
    struct file *file = errand->file;
    bool current = *displacement == face_displacement_current;
    if (file->amode & MPI_MODE_SEQUENTIAL) {
        int64_t pointer = access_claim_in_order(errand, 0);
        if (current)
            return byte_offset(&file->view, pointer, displacement);
    }
    if (current)
        return failure(MPI_ERR_ARG, "MPI_DISPLACEMENT_CURRENT is only for MPI_MODE_SEQUENTIAL");
    return check_natural("disp", *displacement);
}

int api_file_set_view(struct file *fh, MPI_Offset disp, struct datatype *etype,
                      struct datatype *filetype, const char *datarep, struct info *info)
{
    struct errand errand;
    const struct datarep *representation = NULL;
    struct view view;
    access_settle(fh, &errand);
    errand_note(&errand, resolve_displacement(&errand, &disp));
    errand_note(&errand, datarep_find(datarep, &representation));
    if (!errand.error)
        errand_note(&errand,
                    view_init(&view, disp, etype, filetype, representation, file_is_writable(fh)));
    bool made = !errand.error;
    take_hints(&errand, info);
    if (made && !errand.error) {
        view_clear(&fh->view);
        fh->view = view;
        text_give(datarep, fh->datarep_name, sizeof fh->datarep_name);
        fh->pointer = 0;
        file_set_shared_pointer(fh, 0);
    } else if (made) {
        view_clear(&view);
    }
    return errand_finish(&errand);
}

static MPI_Datatype give_type(struct datatype *type)
{
    if (!type->predefined)
        datatype_hold(type)->user_references++;
    return type->handle;
}

int api_file_get_view(struct file *fh, MPI_Offset *disp, MPI_Datatype *etype,
                      MPI_Datatype *filetype, char *datarep)
{
    *disp = fh->view.displacement;
    *etype = give_type(fh->view.etype);
    *filetype = give_type(fh->view.filetype);
    text_give(fh->datarep_name, datarep, MPI_MAX_DATAREP_STRING);
    return MPI_SUCCESS;
}

int api_file_get_type_extent(struct file *fh, struct datatype *datatype, int64_t *extent)
{
    struct datatype *stored;
    TRY(datarep_type(fh->view.datarep, datatype, &stored));
    *extent = stored->layout.extent;
    datatype_release(stored);
    return MPI_SUCCESS;
}

/* Pointers */

int api_file_get_position(struct file *fh, MPI_Offset *offset)
{
    *offset = fh->pointer;
    return file_check_seekable(fh);
}

int api_file_get_position_shared(struct file *fh, MPI_Offset *offset)
{
    return service_shared_pointer(fh, offset);
}

/* Leaves the pointer alone on failure. */
static int seek(struct file *file, int64_t offset, int whence, int64_t *pointer)
{
    int64_t from = whence == MPI_SEEK_CUR ? *pointer : 0;
    TRY(file_check_seekable(file));
    if (whence == MPI_SEEK_END) {
        TRY(service_size(file, &from));
        from = view_end(&file->view, from);
    } else if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR) {
        return failure(MPI_ERR_ARG, "whence is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
    }
    if (__builtin_add_overflow(from, offset, &from) || from < 0)
        return failure(MPI_ERR_ARG, "offset is %lld, which leads out of the view",
                       (long long)offset);
    *pointer = from;
    return MPI_SUCCESS;
}

int api_file_seek(struct file *fh, MPI_Offset offset, int whence)
{
    return seek(fh, offset, whence, &fh->pointer);
}

int api_file_seek_shared(struct file *fh, MPI_Offset offset, int whence)
{
    struct errand errand;
    access_settle(fh, &errand);
    int64_t pointer = access_claim_in_order(&errand, 0);
    if (!errand.error)
        errand_note(&errand, seek(fh, offset, whence, &pointer));
    agree_on_argument(&errand, "the new position", pointer);
    if (!errand.error)
        file_set_shared_pointer(fh, pointer);
    return errand_finish(&errand);
}
