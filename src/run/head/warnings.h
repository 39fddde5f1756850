/* Passing on the signals with which a batch system warns a job. It may send one to mpirun, to some
 * of the daemons, or to all of them at once, and each rank is to hear of it. */
#pragma once

#include <stdbool.h>

void warnings_pass_on(int signal, bool from_daemon);
