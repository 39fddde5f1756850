/* From a plan to a running job. The ranks are mapped with what is known, the daemons that this
 * calls for are started, and the mapping is done again, until it names only hosts that are up. So a
 * host that gets no rank costs no ssh. */
#pragma once

#include "run/head/job.h"

void placing_try(struct job *job); /* it may destroy the job */
void placing_try_all(void);
