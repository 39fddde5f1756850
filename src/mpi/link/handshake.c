#include "mpi/link/handshake.h"

#include "base/host.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_HELLO = 1,
    MESSAGE_CHALLENGE = 2,
    MESSAGE_PROOF = 3,
    MESSAGE_WRONG = 4, /* whoever the dialler wants, it is not this process */

    NONCE_SIZE = 16,
};

/* Makes the transcript the MAC of the old one and this message. */
static void absorb(struct handshake *handshake, uint8_t type, const char *fields, size_t size)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, handshake->key, sizeof handshake->key, HANDSHAKE_MAC_SIZE);
    crypto_generichash_update(&state, handshake->transcript, HANDSHAKE_MAC_SIZE);
    crypto_generichash_update(&state, &type, sizeof type);
    crypto_generichash_update(&state, (const unsigned char *)fields, size);
    crypto_generichash_final(&state, handshake->transcript, HANDSHAKE_MAC_SIZE);
}

static void seal(struct handshake *handshake, uint8_t type, struct buffer *out, size_t start)
{
    size_t fields = start + MESSAGE_HEADER_SIZE;
    absorb(handshake, type, out->data + fields, out->size - fields);
    buffer_append(out, handshake->transcript, HANDSHAKE_MAC_SIZE);
    message_end(out, start);
}

/* Returns the message's fields, or a failed reader if its type or its MAC is wrong. */
static struct reader unseal(struct handshake *handshake, uint8_t type,
                            const struct message *message)
{
    struct reader fields = message->body;
    if (message->type != type || fields.size < HANDSHAKE_MAC_SIZE)
        return (struct reader){.failed = true};
    fields.size -= HANDSHAKE_MAC_SIZE;
    absorb(handshake, type, fields.data, fields.size);
    const unsigned char *mac = (const unsigned char *)fields.data + fields.size;
    fields.failed = crypto_verify_32(handshake->transcript, mac) != 0;
    return fields;
}

static void put_opening(struct buffer *out)
{
    char nonce[NONCE_SIZE];
    host_random(nonce, sizeof nonce);
    put_u32(out, HANDSHAKE_VERSION);
    buffer_append(out, nonce, sizeof nonce);
}

/* Two releases speak the lower of their versions, so none is refused. */
static void get_opening(struct reader *in, struct introduction *other)
{
    char nonce[NONCE_SIZE];
    other->version = get_u32(in);
    get_bytes(in, sizeof nonce, nonce);
}

static void put_introduction(struct buffer *out, const struct card *own)
{
    put_name(out, own->name);
    put_u64(out, own->host_id);
    put_u8(out, own->transports);
    put_string(out, own->host);
}

static bool get_introduction(struct reader *in, struct introduction *other)
{
    other->name = get_name(in);
    other->host_id = get_u64(in);
    other->transports = get_u8(in);
    snprintf(other->host, sizeof other->host, "%s", get_string(in));
    return !in->failed;
}

void handshake_accept(struct handshake *handshake, const struct card *own)
{
    *handshake = (struct handshake){.stage = HANDSHAKE_AWAITING_HELLO, .target = own->name};
    memcpy(handshake->key, own->key, sizeof handshake->key);
}

void handshake_dial(struct handshake *handshake, const struct card *target, struct buffer *out)
{
    handshake_accept(handshake, target);
    handshake->stage = HANDSHAKE_AWAITING_CHALLENGE;
    size_t start = message_begin(out, MESSAGE_HELLO);
    put_opening(out);
    put_name(out, target->name);
    seal(handshake, MESSAGE_HELLO, out, start);
}

static enum handshake_stage hear_hello(struct handshake *handshake, const struct message *message,
                                       const struct card *own, struct buffer *out)
{
    struct reader in = unseal(handshake, MESSAGE_HELLO, message);
    get_opening(&in, &handshake->other);
    if (!name_equal(get_name(&in), handshake->target) || in.failed) {
        message_end(out, message_begin(out, MESSAGE_WRONG));
        return HANDSHAKE_FAILED;
    }
    size_t start = message_begin(out, MESSAGE_CHALLENGE);
    put_opening(out);
    put_introduction(out, own);
    seal(handshake, MESSAGE_CHALLENGE, out, start);
    return HANDSHAKE_AWAITING_PROOF;
}

static enum handshake_stage hear_challenge(struct handshake *handshake,
                                           const struct message *message)
{
    struct reader in = unseal(handshake, MESSAGE_CHALLENGE, message);
    get_opening(&in, &handshake->other);
    bool proven = get_introduction(&in, &handshake->other) &&
                  name_equal(handshake->other.name, handshake->target);
    return proven ? HANDSHAKE_TARGET_PROVEN : HANDSHAKE_FAILED;
}

static enum handshake_stage hear_proof(struct handshake *handshake, const struct message *message)
{
    struct reader in = unseal(handshake, MESSAGE_PROOF, message);
    return get_introduction(&in, &handshake->other) ? HANDSHAKE_DONE : HANDSHAKE_FAILED;
}

void handshake_hear(struct handshake *handshake, const struct message *message,
                    const struct card *own, struct buffer *out)
{
    if (handshake->stage == HANDSHAKE_AWAITING_HELLO)
        handshake->stage = hear_hello(handshake, message, own, out);
    else if (handshake->stage == HANDSHAKE_AWAITING_CHALLENGE)
        handshake->stage = hear_challenge(handshake, message);
    else if (handshake->stage == HANDSHAKE_AWAITING_PROOF)
        handshake->stage = hear_proof(handshake, message);
    else
        handshake->stage = HANDSHAKE_FAILED;
}

void handshake_prove(struct handshake *handshake, const struct card *own, struct buffer *out)
{
    size_t start = message_begin(out, MESSAGE_PROOF);
    put_introduction(out, own);
    seal(handshake, MESSAGE_PROOF, out, start);
    handshake->stage = HANDSHAKE_DONE;
}
