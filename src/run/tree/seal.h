/* What makes a TCP connection as private as an agent's pipes. The two ends prove to each other that
 * they know one key, and all that follows is encrypted and authenticated, so that whoever relays
 * the connection can do no more than break it.
 *
 * The handshake is three turns, the caller's first and last. Each is the speaker's nonce and a MAC
 * of the turn's number and the nonces so far. A record is a u32 size and so many sealed bytes. */
#pragma once

#include "base/buffer.h"

enum {
    SEAL_KEY_SIZE = 32,
    SEAL_NONCE_SIZE = 16,
    SEAL_TURN_SIZE = SEAL_NONCE_SIZE + SEAL_KEY_SIZE,
};

struct seal {
    bool calls;
    uint8_t turn; /* so it is above 0 once a caller has shown that it knows the key */
    uint8_t key[SEAL_KEY_SIZE];
    uint8_t nonces[2][SEAL_NONCE_SIZE];
    uint8_t heard[SEAL_TURN_SIZE];
    size_t heard_size;
    struct seal_direction {
        uint8_t key[SEAL_KEY_SIZE];
        uint64_t records;
    } sending, receiving;
};

void seal_init(struct seal *seal, const uint8_t key[SEAL_KEY_SIZE], bool calls);

/* Takes as many turns as it can without waiting, and reads nothing that follows them. Returns 0
 * when the handshake is done, -EAGAIN until the socket is next readable, -EKEYREJECTED for an end
 * with another key, or some other negative errno. */
int seal_shake(struct seal *seal, int socket);

/* Appends the bytes as records. */
void seal_wrap(struct seal *seal, const char *bytes, size_t size, struct buffer *out);

/* Takes the whole records from the front of in, and appends their bytes to out. Returns false at
 * one that the other end did not send just so, and in that place. */
bool seal_unwrap(struct seal *seal, struct buffer *in, struct buffer *out);
