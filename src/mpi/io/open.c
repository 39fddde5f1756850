#include "mpi/io/open.h"

#include "base/alloc.h"
#include "base/map.h"
#include "gen/bodies.h"
#include "mpi/io/access.h"
#include "mpi/io/agree.h"
#include "mpi/io/hints.h"
#include "mpi/io/identity.h"
#include "mpi/io/service.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Of all that the ranks of a file send each other. Their first message compares it. */
    FORMAT_VERSION = 1,

    MODES_OF_ACCESS = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR,
    MODES = MODES_OF_ACCESS | MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE |
            MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN,
};

/* ROMIO lets a name begin with the kind of its file system, and programs have come to do that. */
static const char *without_prefix(const char *name)
{
    static const char prefixes[][8] = {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    }
    return name;
}

static int check_amode(int amode)
{
    if (amode & ~MODES || __builtin_popcount(amode & MODES_OF_ACCESS) != 1)
        return failure(MPI_ERR_AMODE, "amode must have just one of MPI_MODE_RDONLY, "
                                      "MPI_MODE_WRONLY and MPI_MODE_RDWR, and only modes of files");
    if (amode & MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        return failure(MPI_ERR_AMODE, "amode has MPI_MODE_RDONLY, and so cannot create a file");
    if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        return failure(MPI_ERR_AMODE, "amode has both MPI_MODE_RDWR and MPI_MODE_SEQUENTIAL");
    return MPI_SUCCESS;
}

static int flags_of(int amode)
{
    return amode & MPI_MODE_RDONLY ? O_RDONLY : amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
}

/* What rank 0 tells the others, once it has the file. */
struct opening {
    struct identity identity;
    struct tuning tuning;
    int64_t name; /* its hash */
    int64_t size;
};

static int64_t hash_of_name(const struct file *file)
{
    return (int64_t)hash_bytes(file->disk.name, strlen(file->disk.name));
}

static bool is_on_first_host(const struct file *file, int rank)
{
    return roster_node(file->comm->group, rank) == roster_node(file->comm->group, 0);
}

/* Only a file that nobody will change can be cached. */
static int make_coherent(const struct file *file)
{
    bool constant = file->amode & MPI_MODE_RDONLY && file->amode & MPI_MODE_UNIQUE_OPEN;
    return constant ? MPI_SUCCESS : disk_bypass_cache(&file->disk);
}

static int open_first(struct file *file, const struct info *info, struct opening *opening,
                      bool *created)
{
    int flags = flags_of(file->amode);
    if (file->amode & MPI_MODE_CREATE)
        flags |= file->amode & MPI_MODE_EXCL ? O_CREAT | O_EXCL : O_CREAT;
    TRY(disk_open(&file->disk, flags, hints_permissions(info), created));
    TRY(make_coherent(file));
    TRY(disk_size(&file->disk, &opening->size));
    if (file->amode & MPI_MODE_DELETE_ON_CLOSE) {
        char *folder = file->disk.name[0] == '/' ? xstrdup("") : getcwd(NULL, 0);
        if (!folder)
            return disk_failure(errno, "find the folder of", file->disk.name);
        file->doomed = xasprintf("%s/%s", folder, file->disk.name);
        free(folder);
    }
    bool spans_hosts = false;
    for (int rank = 1; rank < file->comm->size; rank++)
        spans_hosts |= !is_on_first_host(file, rank);
    identity_show(&file->disk, spans_hosts, &opening->identity);
    hints_read(info, &opening->tuning);
    opening->name = hash_of_name(file);
    service_start(file);
    return MPI_SUCCESS;
}

/* It creates nothing, so no host is left with a fragment. */
static int open_other(struct file *file, const struct opening *opening)
{
    identity_seek(&file->disk, flags_of(file->amode), &opening->identity,
                  is_on_first_host(file, file->comm->rank));
    if (file_is_near(file))
        return make_coherent(file);
    if (hash_of_name(file) != opening->name)
        return failure(MPI_ERR_NOT_SAME,
                       "%.300s is not the file that rank 0 opened (for a file of each rank's own, "
                       "use MPI_COMM_SELF)",
                       file->disk.name);
    return MPI_SUCCESS;
}

struct seat {
    int rank;
    int place; /* among the near ranks of its host */
};

static int by_place_then_rank(const void *left, const void *right)
{
    const struct seat *a = left;
    const struct seat *b = right;
    return a->place != b->place ? a->place - b->place : a->rank - b->rank;
}

static void list_near_ranks(struct file *file, const bool *is_near)
{
    struct seat *seats = xcalloc((size_t)file->comm->size, sizeof *seats);
    struct map latest = {0}; /* each host's seat */
    for (int rank = 0; rank < file->comm->size; rank++) {
        if (!is_near[rank])
            continue;
        uint64_t node = roster_node(file->comm->group, rank);
        struct seat *seat = &seats[file->near_count++];
        const struct seat *before = map_put(&latest, &node, sizeof node, seat);
        *seat = (struct seat){rank, before ? before->place + 1 : 0};
    }
    file->near_hosts = (int)latest.count;
    map_clear(&latest, NULL);
    qsort(seats, (size_t)file->near_count, sizeof *seats, by_place_then_rank);
    file->near = xcalloc((size_t)file->near_count, sizeof *file->near);
    for (int i = 0; i < file->near_count; i++)
        file->near[i] = seats[i].rank;
    free(seats);
}

static void join(struct errand *errand, const struct opening *opening)
{
    struct file *file = errand->file;
    if (file->comm->rank != 0)
        errand_note(errand, open_other(file, opening));
    bool near = file_is_near(file);
    errand_allgather(errand, &near, sizeof near);
    errand_wait(errand);
    if (errand->heard)
        list_near_ranks(file, errand->heard);
    if (file->comm->rank == 0)
        identity_withdraw(&file->disk, &opening->identity);
    file->tuning = opening->tuning;
    file->pointer = file->shared_base = file->amode & MPI_MODE_APPEND ? opening->size : 0;
    agree_on_outcome(errand);
}

static void discard(struct file *file)
{
    object_retire(&file->object, MPI_FILE_NULL);
    errands_stop(file);
    disk_close(&file->disk);
    file_release(file);
}

int api_file_open(struct comm *comm, const char *filename, int amode, struct info *info,
                  MPI_File *fh)
{
    struct file *file = file_create(comm, without_prefix(filename), amode);
    struct errand errand;
    errands_watch(file);
    errand_init(&errand, file, NULL);
    agree_on_argument(&errand, "the release of Skiff's file protocol", FORMAT_VERSION);
    errand_note(&errand, check_amode(amode));
    agree_on_argument(&errand, "amode", amode);

    struct opening opening = {0};
    bool created = false;
    if (!errand.error && comm->rank == 0)
        errand_note(&errand, open_first(file, info, &opening, &created));
    agree_with_first(&errand, &opening, sizeof opening);
    if (!errand.error)
        join(&errand, &opening);
    if (errand.error) {
        if (created)
            unlink(file->disk.name);
        discard(file);
        return errand_finish(&errand);
    }
    if (comm->rank == 0 && file->near_count < comm->size)
        rte_notice(
            "file-on-one-host",
            "%d of %d ranks do not see %s, so they read and write it on %s (see skiff-io(7))",
            comm->size - file->near_count, comm->size, file->disk.name, rte_self.host);
    *fh = file->object.handle;
    return errand_finish(&errand);
}

/* The others close first: until they have, some may need rank 0's descriptor, and on NFS a file
 * that is open elsewhere should not be deleted. */
static int close_together(struct file *file)
{
    struct errand errand;
    access_await_all(file);
    access_settle(file, &errand);
    if (file->split_manner)
        errand_note(&errand, request_result(&file->split));
    if (file->comm->rank != 0)
        errand_note(&errand, disk_close(&file->disk));
    agree_on_outcome(&errand);
    errand_note(&errand, disk_close(&file->disk));
    if (file->doomed && unlink(file->doomed) < 0)
        errand_note(&errand, disk_failure(errno, "delete", file->disk.name));
    free(file->doomed);
    file->doomed = NULL;
    agree_on_outcome(&errand);
    errands_stop(file);
    file->closed = true;
    return errand_finish(&errand);
}

/* A close that fails has closed the file, but keeps the handle, whose handler is to get the error.
 */
int api_file_close(struct file *fh)
{
    if (!fh->closed)
        TRY(close_together(fh));
    discard(fh);
    return MPI_SUCCESS;
}

static void close_left_open(void *object)
{
    struct file *file = object;
    access_await_all(file);
    if (file->doomed)
        unlink(file->doomed);
    discard(file);
}

void files_close(void)
{
    handle_visit(HANDLE_FILE, close_left_open);
}

int api_file_delete(const char *filename, struct info *info)
{
    (void)info;
    const char *name = without_prefix(filename);
    return unlink(name) < 0 ? disk_failure(errno, "delete", name) : MPI_SUCCESS;
}
