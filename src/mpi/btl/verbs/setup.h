/* The conversation that picks a path and proves it.
 *
 *     follower  ADDRESSES  version, its addresses
 *     leader    TRY        version, which of them, the leader's address, the MTU, its endpoint
 *     follower  ACCEPT     its endpoint; or REFUSE and why
 *     leader    PROVEN     once two writes have completed; otherwise TRY again, or decline
 *
 * Only the proof (proof.h) has a deadline. Bytes after a note's known fields are ignored. */
#pragma once

#include "mpi/btl/verbs/path.h"
#include "mpi/btl/verbs/send.h"

struct verbs_setup;

/* It makes and connects the sender's queue pair, and ends with the channel's ready or decline.
 * The rails are those that the two ranks have already, and must last as long. If no path is fit to
 * be another, the reason for declining is empty. */
struct verbs_setup *verbs_setup_begin(struct verbs_sender *sender, const struct verbs_path *rails,
                                      size_t rail_count);

/* Leaves NULL in its place, which may hold NULL already. The two below call it after ready. */
void verbs_setup_free(struct verbs_setup **place);

void verbs_setup_hear(struct verbs_setup **place, struct reader note);

/* Looks at the proof; idle says that no completion is waiting. Returns whether it has ended. */
bool verbs_setup_attend(struct verbs_setup **place, bool idle);
