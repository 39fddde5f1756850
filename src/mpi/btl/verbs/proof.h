/* Whether a connected pair carries data, and what earlier proofs have shown of its path. A path
 * joins two hosts' addresses, so what one rank's proof shows holds for its neighbours too.
 *
 * The proof is two RDMA writes, of one byte and of a whole packet. The other adapter answers them
 * even while its process computes, so they can have a deadline. */
#pragma once

#include "mpi/btl/verbs/send.h"

/* A zeroed one is not under way. */
struct verbs_proof {
    uint64_t deadline; /* 0 unless it is under way */
    bool is_repeated;
};

enum verbs_verdict {
    VERBS_UNDECIDED,
    VERBS_PROVEN,
    VERBS_TRY_AGAIN, /* on the same path with a new queue pair, at the MTU that the pair now has */
    VERBS_DISPROVEN,
};

/* Starts a proof, on a pair that has posted nothing. */
void verbs_proof_post(struct verbs_proof *proof, struct verbs_sender *sender);

/* Advances a proof that is under way; idle says that no completion is waiting. If the path is
 * disproven, why is appended to reason. */
enum verbs_verdict verbs_proof_attend(struct verbs_proof *proof, struct verbs_sender *sender,
                                      bool idle, struct buffer *reason);

/* What is known of a pair's path. These use local and remote. */

/* The ports' MTU, or the lower one that a proof has found. */
uint8_t verbs_path_mtu(const struct verbs_pair *pair);
void verbs_path_mark_proven(const struct verbs_pair *pair);

/* A dead path is skipped for a minute, with the same reason. */
bool verbs_path_is_dead(const struct verbs_pair *pair, struct buffer *reason);
void verbs_path_mark_dead(const struct verbs_pair *pair, const char *reason);
