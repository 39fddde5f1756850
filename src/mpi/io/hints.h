/* The hints that files heed. One that is unknown or ill-formed is passed over, as MPI asks. */
#pragma once

#include "mpi/io/file.h"

/* Changes what the info, which may be NULL, has hints for. */
void hints_read(const struct info *info, struct tuning *tuning);

/* Those of a new file, before the umask. */
int hints_permissions(const struct info *info);

/* How a collective call shares out the file: in windows of one width, which begin at multiples of
 * it and are dealt in turn to the first so many near ranks. */
int64_t hints_window(const struct file *file);
int hints_aggregators(const struct file *file);

/* Fills an empty info with the hints in force. */
void hints_describe(const struct file *file, struct info *info);
