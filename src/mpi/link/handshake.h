/* The handshake, in which a dialler and its target each prove that they know the key on the
 * target's card. It takes messages in and puts messages out, and does no I/O.
 *
 *     dialler: HELLO      version, a nonce, the target's name
 *     target:  CHALLENGE  version, a nonce, its introduction
 *     dialler: PROOF      its introduction
 *
 * Each ends with a MAC of itself and all that went before. */
#pragma once

#include "base/message.h"
#include "mpi/link/card.h"

enum {
    HANDSHAKE_FIRST_VERSION = 1,
    HANDSHAKE_VERSION = 2,
    HANDSHAKE_BODY_MAX = 1024,
    HANDSHAKE_MAC_SIZE = 32,
};

/* What a process says of itself. Two introductions decide which BTLs are worth trying. */
struct introduction {
    uint32_t version; /* from its hello or challenge */
    struct name name;
    uint64_t host_id;
    uint8_t transports;
    char host[CARD_HOST_MAX + 1];
};

enum handshake_stage {
    HANDSHAKE_AWAITING_HELLO,
    HANDSHAKE_AWAITING_CHALLENGE,
    HANDSHAKE_AWAITING_PROOF,
    HANDSHAKE_TARGET_PROVEN, /* the dialler may now handshake_prove */
    HANDSHAKE_DONE,
    HANDSHAKE_FAILED,
};

struct handshake {
    enum handshake_stage stage;
    struct name target;
    uint8_t key[JOB_KEY_SIZE];
    uint8_t transcript[HANDSHAKE_MAC_SIZE];
    struct introduction other; /* valid from HANDSHAKE_TARGET_PROVEN or HANDSHAKE_DONE on */
};

void handshake_dial(struct handshake *handshake, const struct card *target, struct buffer *out);
void handshake_accept(struct handshake *handshake, const struct card *own);

/* Advances the stage, and appends any answer to out. */
void handshake_hear(struct handshake *handshake, const struct message *message,
                    const struct card *own, struct buffer *out);

void handshake_prove(struct handshake *handshake, const struct card *own, struct buffer *out);
