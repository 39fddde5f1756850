/* What happens when a sender has run out of credit, or of room for RTSs. Private to pml/.
 *
 * A sender that has waited for a moment says so. The receiver then fetches at once whatever fits
 * the sender's allowance. It gives more only if it is stuck itself, and in step with how long it
 * has been, so a receiver that is merely slow holds a bounded amount. Credit stops at
 * SKIFF_UNEXPECTED_MAX, and deadlock.h takes over. Room for RTSs does not stop, since a correct
 * program may need any amount of it. */
#pragma once

#include "mpi/pml/flow.h"

void stall_open(void);

/* Says that this sender has begun to lack something. */
void stall_watch(struct rendezvous *rendezvous);

/* Says that a CREDIT frame has come. */
void stall_hear_answer(struct rendezvous *rendezvous);

/* Says that a probe has found nothing. */
void stall_note_probe(void);
