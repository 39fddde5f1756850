/* Where the run-time environment gets its answers. Private to rte/. */
#pragma once

#include "mpi/rte/rte.h"

/* Each open fills rte_self, and gives the nodes of the job's ranks to rte_set_nodes. */
void rte_set_nodes(const struct node_run *runs, uint32_t run_count);

/* An open that finds a segment hands over its descriptor. */
void rte_set_segment(int file);

/* A Skiff daemon: the one that started this rank, or one adopted later in order to spawn. */
int daemon_open(const char *socket_name);
int daemon_adopt(void);
bool daemon_connected(void);

/* Starts a message in the buffer that it returns; daemon_send sends it. With no daemon, it goes
 * nowhere. */
struct buffer *daemon_begin(enum rank_message type);
void daemon_send(void);

/* Returns when the daemon has closed the connection, or after a few seconds. */
void daemon_await_end(void);

/* Another launcher, over PMI-1. After pmi_client_open, a broken connection ends the process. */
int pmi_client_open(void);
void pmi_client_publish(const struct buffer *card);
void pmi_client_lookup(int rank, struct buffer *card);
void pmi_client_exit(bool finalized);
void pmi_client_abort(int status);
