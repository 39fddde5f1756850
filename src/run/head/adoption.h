/* A program that was started alone, and has run mpirun --adopt in order to spawn.
 *
 * As it exits it waits for its socket to close, and the head keeps a copy of that open until what
 * the program's children have printed is written. So whoever waits for the program can read it. */
#pragma once

#include "control/name.h"

/* Takes over RANK_ADOPT_DESCRIPTOR, or returns false if that is no socket. */
bool adoption_open(void);

/* Makes a job of the program. */
void adoption_begin(struct name name);

/* Lets the program go, if it is time. For when a job has gone or disconnected, or output has been
 * written. */
void adoption_review(void);
