/* A member's mailbox in the segment: a bit for each member that wants its attention, and a doorbell
 * for when it sleeps, which is one datagram socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Fills in this member's. Returns false if it cannot have a doorbell. */
bool mailbox_open(void);
void mailbox_close(void);

/* Sets this member's bit in another's, which need not be open yet, and wakes it. */
void mailbox_signal(int member);

/* Calls visit for each member whose bit is set, and returns whether there was one. Collecting
 * clears the bits first. */
bool mailbox_collect(void (*visit)(int member));
void mailbox_peek(void (*visit)(int member));

/* Says whether a signal must wake the loop. After saying so, collect once more. */
void mailbox_set_asleep(bool asleep);

/* These two are for a member that has attached. The first finds whether its doorbell has gone. The
 * second gives its process id, or 0 unless that is seen to be its process: it may have exited, or
 * be in another PID namespace. */
bool mailbox_is_abandoned(int member);
pid_t mailbox_find_owner(int member);
