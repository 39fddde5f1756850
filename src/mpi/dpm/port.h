/* Ports, at which the leaders of two groups swap one message each.
 *
 * A port has sockets and a secret of its own. So the kernel queues its clients, and turns them away
 * once it has closed, even while its owner is computing. */
#pragma once

#include "mpi/dpm/port_name.h"

enum {
    PORT_WAIT_FOR_EVER = -1
};

int port_open(char name[PORT_NAME_SIZE]);
int port_close(const char *name);
void port_close_all(void);

/* Each sends ours, and appends the other side's message to theirs. They fail with MPI_ERR_PORT. */
int port_accept(const char *name, int64_t timeout_ms, const struct buffer *ours,
                struct buffer *theirs);
int port_connect(const char *name, int64_t timeout_ms, const struct buffer *ours,
                 struct buffer *theirs);
