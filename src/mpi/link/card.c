#include "mpi/link/card.h"

#include "base/host.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

void put_card_core(struct buffer *out, const struct card *card, size_t size_max)
{
    put_name(out, card->name);
    buffer_append(out, card->key, sizeof card->key);
    put_u64(out, card->host_id);
    put_u8(out, card->transports);
    put_u16(out, card->port);

    size_t count_at = out->size;
    put_u8(out, 0);
    for (size_t i = 0; i < card->addresses.count; i++) {
        size_t size_before = out->size;
        put_address(out, &card->addresses.items[i]);
        if (out->size > size_max)
            out->size = size_before;
        else
            out->data[count_at]++;
    }
}

bool get_card_core(struct reader *in, struct card *card)
{
    *card = (struct card){.name = get_name(in)};
    get_bytes(in, sizeof card->key, card->key);
    card->host_id = get_u64(in);
    card->transports = get_u8(in);
    card->port = get_u16(in);
    for (unsigned count = get_u8(in); count > 0; count--) {
        struct address address = get_address(in);
        if (card->addresses.count < ADDRESS_COUNT_MAX)
            card->addresses.items[card->addresses.count++] = address;
    }
    return !in->failed;
}

void put_card(struct buffer *out, const struct card *card)
{
    put_card_core(out, card, SIZE_MAX);
    put_u32(out, card->node);
    put_string(out, card->host);
}

bool get_card(struct reader in, struct card *card)
{
    get_card_core(&in, card);
    card->node = get_u32(&in);
    snprintf(card->host, sizeof card->host, "%s", get_string(&in));
    return !in.failed;
}

socklen_t card_local_address(const struct card *card, struct sockaddr_storage *address)
{
    uint64_t hash[2];
    crypto_generichash((unsigned char *)hash, sizeof hash, (const unsigned char *)&card->name,
                       sizeof card->name, card->key, sizeof card->key);
    char name[64];
    snprintf(name, sizeof name, "skiff-rank-%016" PRIx64 "%016" PRIx64, hash[0], hash[1]);
    return host_socket_address(name, (struct sockaddr_un *)address);
}
