/* The check of a file's handle, in the manner of call/check.h. */
#pragma once

#include "mpi/call/body.h"

int check_file(const char *name, MPI_File handle, struct file **file);
