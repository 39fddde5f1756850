/* --sync as a part of a run: a job waits until its hosts have the folder, and the run's end waits
 * for the results. Without the option, each of these does nothing. */
#pragma once

#include "run/head/job.h"

/* It is called when a job that was waiting may be ready, or refused. Returns NULL, or an error. */
char *syncing_init(struct plan *first, void (*changed)(void));

/* Sends the folder to those hosts of a mapped job that lack it. Until all have it, the job awaits
 * them. Returns NULL, or why one cannot, to free. */
char *syncing_await(struct job *job);

/* A rank that spawns speaks of paths in its own copy. These give home's, the first to free. */
char *syncing_path_at_home(struct name spawner, const char *path);
void syncing_order_at_home(struct name spawner, struct order *order);

/* The body of HEAD_SYNC. */
void syncing_receive(uint32_t node, struct reader *body);

/* The pool has new dead. */
void syncing_on_loss(void);

/* Brings the results home. It returns true once that is over, and until then false. The callback
 * says when it is, and whether all have come. */
bool syncing_finish(void (*finished)(bool all_came));

/* If that is under way, this soon ends it. */
void syncing_interrupt(void);
