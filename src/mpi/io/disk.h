/* The system's calls on a file, and MPI's classes for their errors. Nothing here touches the
 * library's state, so the lock need not be held.
 *
 * A write touches only the bytes that it was given, so none needs a lock on the file. */
#pragma once

#include "mpi/io/places.h"

struct disk {
    char *name;
    int descriptor; /* or -1 */
};

/* Describes what an errno meant for something that was to be done to a file. */
int disk_failure(int number, const char *verb, const char *name);

/* The flags are those of open(2). With O_CREAT, *created says whether the file is new. */
int disk_open(struct disk *disk, int flags, int permissions, bool *created);

/* Stops an NFS client from caching the file, and does nothing elsewhere. */
int disk_bypass_cache(const struct disk *disk);

/* The descriptor is gone even on failure, and the name stays. */
int disk_close(struct disk *disk);

/* Writes all, or fails. There is at least one place. */
int disk_write(const struct disk *disk, const struct places *places, const char *data);

/* Each reads until it meets the end of the file, and says how many bytes that gave. */
int disk_read_run(const struct disk *disk, int64_t offset, char *data, int64_t size, int64_t *got);
int disk_read(const struct disk *disk, const struct places *places, char *data, int64_t *got);

int disk_size(const struct disk *disk, int64_t *size);
int disk_resize(const struct disk *disk, int64_t size);
int disk_allocate(const struct disk *disk, int64_t size);
int disk_sync(const struct disk *disk);
