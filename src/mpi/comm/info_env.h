/* MPI_INFO_ENV: how this process was started. */
#pragma once

#include "mpi/comm/info.h"

/* It is filled on first use. */
struct info *info_env(void);

/* Empties it, for when more has become known. */
void info_env_forget(void);
