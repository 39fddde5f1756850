/* Whether two processes have opened one file. It writes nothing, so it serves for read-only files
 * and folders too. In doubt the answer is no, which costs only speed. */
#pragma once

#include "mpi/io/disk.h"

/* What rank 0 tells the others of its file. */
struct identity {
    int64_t device;
    int64_t inode;
    int64_t changed_seconds;
    int64_t changed_nanoseconds;
    int64_t networked; /* its file system is one that hosts share, with the same inode numbers */
    int64_t beacon;    /* the offset of a byte that it has locked, or 0 */
};

/* If other hosts are to look, it may lock a byte, until identity_withdraw. */
void identity_show(const struct disk *disk, bool to_other_hosts, struct identity *identity);
void identity_withdraw(const struct disk *disk, const struct identity *identity);

/* Opens the disk's name, but leaves it closed unless that is the file. */
void identity_seek(struct disk *disk, int flags, const struct identity *identity, bool same_host);
