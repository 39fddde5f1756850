/* This process's place in the network: where it listens, and how it leaves. */
#pragma once

#include "mpi/link/card.h"
#include "mpi/link/roster.h"

/* Opens the run-time environment, listens, and publishes this process's card. */
int link_open(void);

/* Waits until what has been sent would survive an exit, and parts from other jobs' processes. Links
 * within the job stay, since a new session may follow. */
void link_close(void);

/* Waits until what has been sent to these processes would survive an exit. */
void link_flush(const struct roster *roster);

/* This process's card as its own job knows it. */
const struct card *link_card(void);

/* Makes that card good for other jobs and hosts too, which means listening on TCP. */
int link_go_public(void);
