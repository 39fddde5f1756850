#include "run/tree/seal.h"

#include "base/host.h"

#include <endian.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>

enum {
    TURNS = 3,
    /* The keys of the two directions are the MACs of two turns that are never spoken. */
    FROM_CALLER = TURNS,
    TO_CALLER,

    RECORD_MAX = 64 << 10,
    TAG_SIZE = crypto_aead_chacha20poly1305_ietf_ABYTES,
};

struct record_nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

void seal_init(struct seal *seal, const uint8_t key[SEAL_KEY_SIZE], bool calls)
{
    /* It only picks the code that suits this processor: the portable code works without it. */
    int unused = sodium_init();
    (void)unused;
    *seal = (struct seal){.calls = calls};
    memcpy(seal->key, key, sizeof seal->key);
}

static void make_mac(const struct seal *seal, uint8_t turn, uint8_t mac[SEAL_KEY_SIZE])
{
    uint8_t text[1 + sizeof seal->nonces] = {turn};
    memcpy(text + 1, seal->nonces, sizeof seal->nonces);
    crypto_generichash(mac, SEAL_KEY_SIZE, text, sizeof text, seal->key, sizeof seal->key);
}

/* A new socket has room for all the turns. */
static int speak(struct seal *seal, int socket)
{
    uint8_t *nonce = seal->nonces[seal->turn % 2];
    uint8_t words[SEAL_TURN_SIZE];
    if (seal->turn < 2)
        host_random(nonce, SEAL_NONCE_SIZE);
    memcpy(words, nonce, SEAL_NONCE_SIZE);
    make_mac(seal, seal->turn, words + SEAL_NONCE_SIZE);
    return send(socket, words, sizeof words, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int hear(struct seal *seal, int socket)
{
    ssize_t got = recv(socket, seal->heard + seal->heard_size, SEAL_TURN_SIZE - seal->heard_size,
                       MSG_DONTWAIT);
    if (got <= 0)
        return got ? -errno : -ECONNRESET;
    seal->heard_size += (size_t)got;
    if (seal->heard_size < SEAL_TURN_SIZE)
        return -EAGAIN;
    seal->heard_size = 0;

    uint8_t mac[SEAL_KEY_SIZE];
    memcpy(seal->nonces[seal->turn % 2], seal->heard, SEAL_NONCE_SIZE);
    make_mac(seal, seal->turn, mac);
    return crypto_verify_32(mac, seal->heard + SEAL_NONCE_SIZE) == 0 ? 0 : -EKEYREJECTED;
}

int seal_shake(struct seal *seal, int socket)
{
    for (; seal->turn < TURNS; seal->turn++) {
        bool callers = seal->turn % 2 == 0;
        int error = callers == seal->calls ? speak(seal, socket) : hear(seal, socket);
        if (error)
            return error;
    }
    make_mac(seal, seal->calls ? FROM_CALLER : TO_CALLER, seal->sending.key);
    make_mac(seal, seal->calls ? TO_CALLER : FROM_CALLER, seal->receiving.key);
    return 0;
}

static struct record_nonce next_nonce(struct seal_direction *direction)
{
    struct record_nonce nonce = {0};
    uint64_t number = htole64(direction->records++);
    memcpy(nonce.bytes, &number, sizeof number);
    return nonce;
}

void seal_wrap(struct seal *seal, const char *bytes, size_t size, struct buffer *out)
{
    for (size_t done = 0; done < size; done += RECORD_MAX) {
        size_t part = min_size(size - done, RECORD_MAX);
        struct record_nonce nonce = next_nonce(&seal->sending);
        put_u32(out, (uint32_t)(part + TAG_SIZE));
        crypto_aead_chacha20poly1305_ietf_encrypt((uint8_t *)buffer_reserve(out, part + TAG_SIZE),
                                                  NULL, (const uint8_t *)bytes + done, part, NULL,
                                                  0, NULL, nonce.bytes, seal->sending.key);
        out->size += part + TAG_SIZE;
    }
}

bool seal_unwrap(struct seal *seal, struct buffer *in, struct buffer *out)
{
    size_t done = 0;
    while (in->size - done >= sizeof(uint32_t)) {
        struct reader record = reader_of(in->data + done, in->size - done);
        size_t size = get_u32(&record);
        if (size <= TAG_SIZE || size > RECORD_MAX + TAG_SIZE)
            return false;
        if (size > record.size)
            break;
        struct record_nonce nonce = next_nonce(&seal->receiving);
        if (crypto_aead_chacha20poly1305_ietf_decrypt((uint8_t *)buffer_reserve(out, size), NULL,
                                                      NULL, (const uint8_t *)record.data, size,
                                                      NULL, 0, nonce.bytes, seal->receiving.key))
            return false;
        out->size += size - TAG_SIZE;
        done += sizeof(uint32_t) + size;
    }
    buffer_drop_front(in, done);
    return true;
}
