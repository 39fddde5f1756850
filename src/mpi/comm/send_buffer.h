/* Buffered sends. A message is copied to the heap, and the attached buffer only sets how much may
 * be held, so it never fragments and a message costs no overhead. */
#pragma once

#include "mpi/comm/comm.h"

struct send_buffer {
    void *address; /* or MPI_BUFFER_AUTOMATIC */
    int64_t size;
    int64_t used;
    struct list entries; /* oldest first */
};

int send_buffer_attach(struct send_buffer **buffer, void *address, int64_t size);

/* Uses the communicator's buffer, else its session's, else the process's. */
int send_buffered(struct comm *comm, const struct span *span, int destination, int tag);

/* A flush is over when the messages that are now in the buffer, which may be NULL, have gone. */
void send_buffer_start_flush(struct send_buffer *buffer, struct request *request);
int send_buffer_flush(struct send_buffer *buffer);

/* If a buffer is attached, waits until its messages have gone, and detaches it. */
void send_buffer_detach(struct send_buffer **buffer);

extern struct send_buffer *process_send_buffer;
