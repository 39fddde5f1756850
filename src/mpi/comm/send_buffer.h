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

struct buffer_entry;

/* Uses the communicator's buffer, else its session's, else the process's. Unless tracker is NULL,
 * *tracker starts as NULL, and names the message for as long as that is in the buffer. */
int send_buffered(struct comm *comm, const struct span *span, int destination, int tag,
                  struct buffer_entry **tracker);
void buffered_untrack(struct buffer_entry **tracker);

/* Makes the send's request, which was done, pending again until the message has been cancelled or
 * has gone. */
void buffered_cancel(struct buffer_entry *entry, struct request *request);

/* A flush is over when the messages that are now in the buffer, which may be NULL, have gone. */
void send_buffer_start_flush(struct send_buffer *buffer, struct request *request);
int send_buffer_flush(struct send_buffer *buffer);

/* If a buffer is attached, waits until its messages have gone, and detaches it. */
void send_buffer_detach(struct send_buffer **buffer);

extern struct send_buffer *process_send_buffer;
