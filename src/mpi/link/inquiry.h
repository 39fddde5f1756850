/* A refused call or a reset connection looks the same whether the other rank has exited or the
 * network has failed. An inquiry asks its daemon which. If the rank lives on, a call that failed is
 * the error of whatever needed it; but a link that broke may have lost messages that some other
 * process is waiting for, so that ends the job. */
#pragma once

#include "mpi/link/peer.h"

/* For a rank of this job. The trouble completes a sentence that begins with its name. After a
 * failed call, redial is called if the rank was only too busy to accept; after a broken link it is
 * NULL. Any other answer makes the peer depart. */
void inquiry_start(struct peer *peer, const char *trouble, void (*redial)(struct peer *peer));
void inquiry_cancel(struct peer *peer);

/* For rte_listener. */
void inquiry_hear_state(struct name name, enum rank_state state);
