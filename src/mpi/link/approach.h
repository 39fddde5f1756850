/* From a name to one authenticated socket. Both processes may dial at once, so the one with the
 * lower name chooses among the sockets, and nothing else is said until it has. */
#pragma once

#include "mpi/link/listener.h"
#include "mpi/link/peer.h"

/* The sockets behind this process's card. Open it with approach_accept as its callback. */
extern struct listener approach_listener;
listener_callback approach_accept;

/* Finds and dials a peer that has no link, unless that is under way. */
void approach_start(struct peer *peer);

/* For rte_listener. */
void approach_hear_card(struct name name, struct reader bytes);
