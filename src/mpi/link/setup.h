/* Agreeing on a BTL. Both sides go down the same list, best first, and stay with the first that
 * neither declines. */
#pragma once

#include "mpi/link/handshake.h"
#include "mpi/link/peer.h"
#include "mpi/link/wire.h"

/* The messages that follow the handshake. All but the first begin with a byte, the transport. */
enum link_message {
    LINK_CHOSEN = 16,  /* from the lower name: of all our sockets, this is the one */
    LINK_NOTE = 17,    /* one BTL's words to the other, perhaps with a descriptor */
    LINK_READY = 18,   /* after two of these, the socket is the BTL's */
    LINK_DECLINE = 19, /* string reason */
};

/* Takes the wire, and ends with the peer's channel open or the peer gone; or, if the other side
 * hangs up without a word, as a crowded listener of the first release does, with a call to retry.
 */
void setup_begin(struct peer *peer, struct wire *wire, const struct card *own,
                 const struct introduction *other, void (*retry)(struct peer *peer));

/* For a peer that is setting up when this process leaves. */
void setup_bid_goodbye(struct peer *peer);
