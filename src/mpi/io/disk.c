#include "mpi/io/disk.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/call/check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    /* Runs are read together, with what lies between, if it takes less to copy this many bytes than
     * to make another call; and so many at a time that they stay in the processor's cache. */
    SIEVE_STEP = 8 << 10,
    SIEVE_SIZE = 256 << 10,
    /* Runs are stored through a mapping if they are many, and several fall in each page. */
    STORES_MIN = 64,
    STORE_STEP = 1 << 10,
    STORES_AT_ONCE = 1 << 10,
    ZEROS_SIZE = 4 << 20,
};

static int class_of(int number)
{
    switch (number) {
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENXIO:
    case ESPIPE:
        return MPI_ERR_BAD_FILE;
    default:
        return MPI_ERR_IO;
    }
}

int disk_failure(int number, const char *verb, const char *name)
{
    return failure(class_of(number), "cannot %s %.300s: %s", verb, name, strerror(number));
}

/* To pass the limit would raise SIGXFSZ. */
static int check_limit(const struct disk *disk, int64_t size)
{
    if (host_allows_file((size_t)size))
        return MPI_SUCCESS;
    return failure(MPI_ERR_QUOTA, "%.300s would have %lld bytes, more than ulimit -f allows",
                   disk->name, (long long)size);
}

/* Returns 0 or an errno. A pipe must not make open wait, and cannot be sought in. */
static int vet(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0 || lseek(descriptor, 0, SEEK_CUR) < 0 ||
        fcntl(descriptor, F_SETFL, 0) < 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static int open_once(const char *name, int flags, int permissions)
{
    flags |= O_CLOEXEC | O_NOCTTY;
    int descriptor = (int)TEMP_FAILURE_RETRY(open(name, flags | O_NONBLOCK, permissions));
    /* Another process has a lease, as an NFS server does for its clients, and will give it up. */
    if (descriptor < 0 && errno == EWOULDBLOCK)
        descriptor = (int)TEMP_FAILURE_RETRY(open(name, flags, permissions));
    return descriptor;
}

int disk_open(struct disk *disk, int flags, int permissions, bool *created)
{
    /* A mapping needs leave to read. */
    if ((flags & O_ACCMODE) == O_WRONLY && (access(disk->name, R_OK) == 0 || errno == ENOENT))
        flags = (flags & ~O_ACCMODE) | O_RDWR;
    int descriptor = open_once(disk->name, flags & O_CREAT ? flags | O_EXCL : flags, permissions);
    *created = descriptor >= 0 && flags & O_CREAT;
    if (descriptor < 0 && errno == EEXIST && !(flags & O_EXCL))
        descriptor = open_once(disk->name, flags, permissions);
    int number = descriptor < 0 ? errno : vet(descriptor);
    if (number && descriptor >= 0)
        close(descriptor);
    disk->descriptor = number ? -1 : descriptor;
    return number ? disk_failure(number, "open", disk->name) : MPI_SUCCESS;
}

/* A client that caches reads what is stale, writes back whole pages of which it changed a part, and
 * reports a full disk late. nfs(5) offers locks and O_DIRECT against that. The second needs no
 * daemon, and on NFS no alignment. */
int disk_bypass_cache(const struct disk *disk)
{
    struct statfs system;
    if (fstatfs(disk->descriptor, &system) < 0 ||
        (system.f_type == NFS_SUPER_MAGIC && fcntl(disk->descriptor, F_SETFL, O_DIRECT) < 0))
        return disk_failure(errno, "stop caching", disk->name);
    return MPI_SUCCESS;
}

int disk_close(struct disk *disk)
{
    int descriptor = disk->descriptor;
    disk->descriptor = -1;
    if (descriptor >= 0 && close(descriptor) < 0 && errno != EINTR)
        return disk_failure(errno, "close", disk->name);
    return MPI_SUCCESS;
}

/* Writing. After a short write, the next says why. */

static int write_all(const struct disk *disk, int64_t offset, const char *data, int64_t size)
{
    for (int64_t done = 0; done < size;) {
        ssize_t part = TEMP_FAILURE_RETRY(
            pwrite(disk->descriptor, data + done, (size_t)(size - done), offset + done));
        if (part <= 0)
            return disk_failure(part < 0 ? errno : ENOSPC, "write", disk->name);
        done += part;
    }
    return MPI_SUCCESS;
}

/* Only where the page cache is the file's one copy does a store touch no byte but its own. */
static bool is_local(const struct disk *disk)
{
    struct statfs system = {0};
    fstatfs(disk->descriptor, &system);
    long type = system.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == TMPFS_MAGIC || type == OVERLAYFS_SUPER_MAGIC;
}

/* The kernel does the copying, so a full disk is a short count and not SIGBUS. */
static bool store_runs(char *mapping, int64_t origin, const struct places *places, const char *data)
{
    struct iovec runs[STORES_AT_ONCE];
    struct iovec source = {(void *)data, 0};
    size_t count = 0;
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece *piece = &places->items[i];
        for (int64_t run = 0; run < piece->count; run++) {
            runs[count++] = (struct iovec){mapping + (piece_run(piece, run) - origin), piece->size};
            source.iov_len += (size_t)piece->size;
            if (count < COUNT_OF(runs) && (run < piece->count - 1 || i < places->count - 1))
                continue;
            if (process_vm_readv(getpid(), runs, count, &source, 1, 0) != (ssize_t)source.iov_len)
                return false;
            source = (struct iovec){(char *)source.iov_base + source.iov_len, 0};
            count = 0;
        }
    }
    return true;
}

/* A call for each short run is slow, and to fill in the gaps from the file would need every writer
 * to lock. A mapping has neither fault. The last byte is written first, to make the file so long.
 */
static bool write_by_mapping(const struct disk *disk, const struct places *places, const char *data,
                             const struct footprint *print)
{
    int64_t origin = print->first - print->first % sysconf(_SC_PAGESIZE);
    size_t size = (size_t)(print->end - origin);
    if (print->runs < STORES_MIN || (int64_t)size / print->runs > STORE_STEP || !print->ascends ||
        !is_local(disk) || pwrite(disk->descriptor, data + print->size - 1, 1, print->end - 1) != 1)
        return false;
    char *mapping = mmap(NULL, size, PROT_WRITE, MAP_SHARED, disk->descriptor, origin);
    if (mapping == MAP_FAILED)
        return false;
    bool stored = store_runs(mapping, origin, places, data);
    munmap(mapping, size);
    return stored;
}

int disk_write(const struct disk *disk, const struct places *places, const char *data)
{
    struct footprint print = places_footprint(places);
    TRY(check_limit(disk, print.end));
    if (write_by_mapping(disk, places, data, &print))
        return MPI_SUCCESS;
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece *piece = &places->items[i];
        for (int64_t run = 0; run < piece->count; run++, data += piece->size)
            TRY(write_all(disk, piece_run(piece, run), data, piece->size));
    }
    return MPI_SUCCESS;
}

/* Reading */

int disk_read_run(const struct disk *disk, int64_t offset, char *data, int64_t size, int64_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t part = TEMP_FAILURE_RETRY(
            pread(disk->descriptor, data + *got, (size_t)(size - *got), offset + *got));
        if (part < 0)
            return disk_failure(errno, "read", disk->name);
        if (part == 0)
            break;
        *got += part;
    }
    return MPI_SUCCESS;
}

/* A copy of part of the file, from which small runs are taken. */
struct sieve {
    char *bytes;
    int64_t first;
    int64_t end;
};

static bool is_near(int64_t step)
{
    return step >= 0 && step <= SIEVE_STEP;
}

/* Where the runs end that are worth reading with this one. */
static int64_t reach_from(const struct piece *piece, const struct piece *last, int64_t run)
{
    int64_t start = piece_run(piece, run);
    int64_t end = start + piece->size;
    while (end - start < SIEVE_SIZE && (run == piece->count - 1 || is_near(piece->stride))) {
        end = greatest(end, piece_end(piece));
        if (piece == last || !is_near(piece[1].offset - piece_run(piece, piece->count - 1)) ||
            piece[1].size > SIEVE_STEP)
            break;
        piece++;
        run = 0;
        end = greatest(end, piece->offset + piece->size);
    }
    return start + least(end - start, SIEVE_SIZE);
}

static int sift(const struct disk *disk, const struct places *places, struct sieve *sieve,
                char *data, int64_t *got)
{
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece *piece = &places->items[i];
        for (int64_t run = 0; run < piece->count; run++) {
            int64_t start = piece_run(piece, run);
            int64_t size = piece->size;
            bool held = sieve->bytes && start >= sieve->first && start + size <= sieve->end;
            int64_t reach = held ? 0 : reach_from(piece, &places->items[places->count - 1], run);
            if (reach > start + size) {
                sieve->bytes = sieve->bytes ? sieve->bytes : xmalloc(SIEVE_SIZE);
                TRY(disk_read_run(disk, start, sieve->bytes, reach - start, &size));
                *sieve = (struct sieve){sieve->bytes, start, start + size};
                size = least(size, piece->size);
                held = true;
            }
            if (held)
                memcpy(data + *got, sieve->bytes + (start - sieve->first), (size_t)size);
            else
                TRY(disk_read_run(disk, start, data + *got, piece->size, &size));
            *got += size;
            if (size < piece->size)
                return MPI_SUCCESS;
        }
    }
    return MPI_SUCCESS;
}

int disk_read(const struct disk *disk, const struct places *places, char *data, int64_t *got)
{
    struct sieve sieve = {0};
    *got = 0;
    int error = sift(disk, places, &sieve, data, got);
    free(sieve.bytes);
    return error;
}

/* The whole file */

/* Unlike fstat, this makes an NFS client that has O_DIRECT ask the server. */
int disk_size(const struct disk *disk, int64_t *size)
{
    *size = lseek(disk->descriptor, 0, SEEK_END);
    return *size < 0 ? disk_failure(errno, "measure", disk->name) : MPI_SUCCESS;
}

int disk_resize(const struct disk *disk, int64_t size)
{
    int64_t old = 0;
    TRY(disk_size(disk, &old));
    if (size > old)
        TRY(check_limit(disk, size));
    if (size != old && TEMP_FAILURE_RETRY(ftruncate(disk->descriptor, size)) < 0)
        return disk_failure(errno, "resize", disk->name);
    return MPI_SUCCESS;
}

/* Where the file system cannot allocate, posix_fallocate would write a byte to each block, which
 * on NFS is a round trip for each. */
int disk_allocate(const struct disk *disk, int64_t size)
{
    TRY(check_limit(disk, size));
    if (size == 0 || TEMP_FAILURE_RETRY(fallocate(disk->descriptor, 0, 0, size)) == 0)
        return MPI_SUCCESS;
    if (errno != EOPNOTSUPP)
        return disk_failure(errno, "allocate", disk->name);
    int64_t end = 0;
    int error = disk_size(disk, &end);
    char *zeros = xcalloc(1, ZEROS_SIZE);
    for (; !error && end < size; end += ZEROS_SIZE)
        error = write_all(disk, end, zeros, least(size - end, ZEROS_SIZE));
    free(zeros);
    return error;
}

/* EINVAL is from a device, such as /dev/null, that keeps nothing back. */
int disk_sync(const struct disk *disk)
{
    if (TEMP_FAILURE_RETRY(fdatasync(disk->descriptor)) < 0 && errno != EINVAL)
        return disk_failure(errno, "sync", disk->name);
    return MPI_SUCCESS;
}
