/* What the options that ask about a job are told. */
#pragma once

#include "run/head/job.h"

void display_map(const struct job *job);
void display_allocation(const struct map_policy *policy);

/* Hydra's line, with the wait status of each rank. All of them are gone. */
void display_exit_codes(const struct job *job);

/* For --report-pid, before any output. Returns NULL, or an error to free. */
char *display_pid(const char *file);
