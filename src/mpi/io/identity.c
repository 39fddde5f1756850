/* Device numbers mean nothing on another host, and two hosts' own disks may well agree in inode
 * numbers. So between hosts there are two proofs. A network file system shows the same inode, last
 * changed at the same instant. Any other must show a lock that rank 0 holds on a random byte: that
 * finds containers of one kernel and cluster file systems, and passes over mounts, such as sshfs,
 * that would not keep the ranks coherent. NFS is never asked for a lock, since a mount with no lock
 * daemon would wait for ever. */
#include "mpi/io/identity.h"

#include "base/alloc.h"
#include "base/host.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    LUSTRE_MAGIC = 0x0bd00bd0,
    GPFS_MAGIC = 0x47504653,
    BEEGFS_MAGIC = 0x19830326,
    CEPH_MAGIC = 0x00c36400,
};

/* Beacons lie beyond any data. */
#define BEACON_FIRST (INT64_C(1) << 62)

static struct identity identify(const struct disk *disk)
{
    struct stat status = {0};
    struct statfs system = {0};
    fstat(disk->descriptor, &status);
    fstatfs(disk->descriptor, &system);
    long type = system.f_type;
    return (struct identity){
        .device = (int64_t)status.st_dev,
        .inode = (int64_t)status.st_ino,
        .changed_seconds = status.st_ctim.tv_sec,
        .changed_nanoseconds = status.st_ctim.tv_nsec,
        .networked = type == NFS_SUPER_MAGIC || type == LUSTRE_MAGIC || type == GPFS_MAGIC ||
                     type == BEEGFS_MAGIC || type == CEPH_MAGIC,
    };
}

static struct flock lock_on(int64_t beacon, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = beacon, .l_len = 1};
}

void identity_show(const struct disk *disk, bool to_other_hosts, struct identity *identity)
{
    *identity = identify(disk);
    if (!to_other_hosts || identity->networked)
        return;
    uint64_t random;
    host_random(&random, sizeof random);
    bool readable = (fcntl(disk->descriptor, F_GETFL) & O_ACCMODE) != O_WRONLY;
    struct flock lock = lock_on(BEACON_FIRST + (int64_t)(random % (BEACON_FIRST / 2)),
                                readable ? F_RDLCK : F_WRLCK);
    if (fcntl(disk->descriptor, F_OFD_SETLK, &lock) == 0)
        identity->beacon = lock.l_start;
}

void identity_withdraw(const struct disk *disk, const struct identity *identity)
{
    struct flock lock = lock_on(identity->beacon, F_UNLCK);
    if (identity->beacon)
        fcntl(disk->descriptor, F_OFD_SETLK, &lock);
}

static bool matches(const struct disk *disk, const struct identity *theirs, bool same_host)
{
    struct identity ours = identify(disk);
    if (same_host && ours.device == theirs->device)
        return ours.inode == theirs->inode;
    if (ours.networked || theirs->networked)
        return ours.inode == theirs->inode && ours.changed_seconds == theirs->changed_seconds &&
               ours.changed_nanoseconds == theirs->changed_nanoseconds;
    struct flock lock = lock_on(theirs->beacon, F_WRLCK);
    return theirs->beacon && fcntl(disk->descriptor, F_OFD_GETLK, &lock) == 0 &&
           lock.l_type != F_UNLCK && lock.l_start == theirs->beacon;
}

static bool try_open(struct disk *disk, int flags, const struct identity *identity, bool same_host)
{
    disk_open(disk, flags, 0, &(bool){false});
    if (disk->descriptor >= 0 && !matches(disk, identity, same_host))
        disk_close(disk);
    return disk->descriptor >= 0;
}

/* An NFS client remembers what a name was, or that it was absent, until it sees that the folder has
 * changed. Opening the folder makes it look. */
static void refresh_folder(const char *name)
{
    char *copy = xstrdup(name);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    free(copy);
}

void identity_seek(struct disk *disk, int flags, const struct identity *identity, bool same_host)
{
    if (try_open(disk, flags, identity, same_host))
        return;
    refresh_folder(disk->name);
    try_open(disk, flags, identity, same_host);
}
