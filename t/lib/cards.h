/* Random cards, for the tests of what encodes and uses them. */
#pragma once

#include "lib/tap.h"
#include "mpi/link/card.h"

static inline void random_bytes(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)tap_random(256);
}

static inline struct card random_card(void)
{
    struct card card = {
        .name = {tap_random(UINT64_MAX), tap_random(INT32_MAX)},
        .host_id = tap_random(UINT64_MAX),
        .transports = (uint8_t)tap_random(8),
        .port = (uint16_t)tap_random(65536),
        .addresses.count = tap_random(ADDRESS_COUNT_MAX + 1),
        .node = (uint32_t)tap_random(UINT32_MAX),
    };
    random_bytes(card.key, sizeof card.key);
    memset(card.host, 'h', tap_random(CARD_HOST_MAX + 1));
    for (size_t i = 0; i < card.addresses.count; i++) {
        struct address *address = &card.addresses.items[i];
        size_t kept = tap_random(2) ? 12 : 0; /* of the prefix that makes it IPv4 */
        *address = address_loopback();
        random_bytes(address->ip.s6_addr + kept, sizeof address->ip - kept);
        address->megabits = (uint32_t)tap_random(800000);
    }
    return card;
}

/* Compares all that dialling needs, but for the addresses. */
static inline bool same_core(const struct card *a, const struct card *b)
{
    return name_equal(a->name, b->name) && memcmp(a->key, b->key, sizeof a->key) == 0 &&
           a->host_id == b->host_id && a->transports == b->transports && a->port == b->port;
}

static inline bool same_address(const struct address *a, const struct address *b)
{
    return IN6_ARE_ADDR_EQUAL(&a->ip, &b->ip) && a->megabits == b->megabits;
}
