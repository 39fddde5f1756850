/* Buffered sends. A message is copied to the heap, and the attached buffer only sets how much may
 * be held, so it never fragments and a message costs no overhead. */
#pragma once

#include "mpi/comm/comm.h"

struct send_buffer;

/* Uses the communicator's buffer, else its session's, else the process's. */
int send_buffered(struct comm *comm, const struct span *span, int destination, int tag);

/* If a buffer is attached, waits until its messages have gone, and detaches it. */
void send_buffer_detach(struct send_buffer **buffer);

extern struct send_buffer *process_send_buffer;

/* Returns a span of the same message in packed form. The caller frees its base. */
struct span span_pack(const struct span *span);
