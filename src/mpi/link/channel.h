/* An open channel, and its end. */
#pragma once

#include "mpi/link/peer.h"
#include "mpi/link/wire.h"

/* Takes the channel, and the wire beside it if there is one. */
void channel_open(struct peer *peer, struct channel *channel, struct wire *wire);

/* The same for a channel that needs no setting up, and has no socket. */
void channel_adopt(struct peer *peer, struct channel *channel);

/* For struct channel_events. */
void channel_broken(struct channel *channel, const char *reason);
void channel_watch(struct channel *channel, int conditions);

/* Drops the link with a rank of this job, and has its daemon asked what became of it. The wire, if
 * any, stays open meanwhile, or the other side would report that this one has exited. */
void channel_lose(struct peer *peer, struct wire *wire, const char *trouble);

/* The PML calls this on FRAME_GOODBYE. */
void peer_hear_goodbye(struct peer *peer);
