/* What counts as a failure, which one is reported, and whom it ends. */
#pragma once

#include "run/head/job.h"

void failure_on_exit(struct job *job, uint32_t rank, enum exit_kind kind, int status,
                     const char *detail);
void failure_on_stack(struct job *job, uint32_t rank, const char *stack); /* after its exit */
void failure_on_abort(struct job *job, uint32_t rank, uint32_t code, const char *cause);
void failure_on_lost_host(struct job *job, uint32_t rank, uint32_t lost_node);
void failure_watch_deserter(struct job *job);
void failure_on_timer(struct job *job);
void failure_conclude(struct job *job); /* all its ranks are gone */
