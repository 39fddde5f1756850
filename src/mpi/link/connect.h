/* Getting a link with a peer, in whichever way suits it. */
#pragma once

#include "mpi/link/peer.h"

/* Joins the segment of this job's ranks on this host, if there is one and shm is allowed. */
void connect_attach(void);

/* Starts making a link, unless the peer has one, or has gone. */
void peer_connect(struct peer *peer);

/* Does so in a second's time if the peer has not called by then. Without a link, a wait for a
 * process that has gone would last for ever. */
void peer_watch(struct peer *peer);
