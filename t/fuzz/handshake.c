/* No input gets past the handshake. With its MACs made right, as by a caller that has the key, no
 * input upsets the parsing of what they protect. */
#include "mpi/link/handshake.h"

#include <sodium.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void sign(const struct handshake *handshake, struct message *message, struct buffer *body)
{
    struct buffer text = {0};
    buffer_append(&text, handshake->transcript, HANDSHAKE_MAC_SIZE);
    put_u8(&text, message->type);
    buffer_append(&text, message->body.data, message->body.size);
    body->size = 0;
    buffer_append(body, message->body.data, message->body.size);
    crypto_generichash((unsigned char *)buffer_reserve(body, HANDSHAKE_MAC_SIZE),
                       HANDSHAKE_MAC_SIZE, (unsigned char *)text.data, text.size, handshake->key,
                       sizeof handshake->key);
    message->body = reader_of(body->data, body->size + HANDSHAKE_MAC_SIZE);
    buffer_free(&text);
}

static void feed(const uint8_t *data, size_t size, bool dialling, bool has_key)
{
    static const struct card own = {.key = "sixteen letters."};
    struct handshake handshake;
    struct buffer out = {0};
    struct buffer body = {0};
    if (dialling)
        handshake_dial(&handshake, &own, &out);
    else
        handshake_accept(&handshake, &own);

    struct message message;
    for (ssize_t used; (used = message_parse(data, size, HANDSHAKE_BODY_MAX, &message)) > 0;) {
        if (has_key)
            sign(&handshake, &message, &body);
        handshake_hear(&handshake, &message, &own, &out);
        if (!has_key && handshake.stage != HANDSHAKE_FAILED)
            abort();
        data += used;
        size -= (size_t)used;
    }
    buffer_free(&out);
    buffer_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int way = 0; way < 4; way++)
        feed(data, size, way & 1, way & 2);
    return 0;
}
