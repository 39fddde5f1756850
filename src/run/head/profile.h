/* The head's half of --profile: it adds up the ranks' reports, and shows them as the run ends. */
#pragma once

#include "run/head/job.h"

/* Creates the file of --profile-json now, so that a bad path costs no run. Returns NULL, or an
 * error to free. */
char *profile_prepare(void);

void profile_on_report(const struct job *job, uint32_t rank, struct reader *body);

/* Writes the screen and the file, if they were asked for. Returns false if the file failed. */
bool profile_show(void);
