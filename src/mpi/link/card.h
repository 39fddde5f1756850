/* A card says how to reach a listening process and prove one's right to. It is self-contained, so
 * it works in any job's hands. */
#pragma once

#include "base/address.h"
#include "control/rank.h"

enum {
    CARD_HOST_MAX = 255
};

struct card {
    struct name name;
    uint8_t key[JOB_KEY_SIZE];
    uint64_t host_id;
    uint8_t transports; /* a bit for each that it allows */
    uint16_t port;      /* 0 if it does not listen on TCP */
    struct address_list addresses;
    /* These two are not needed for dialling, and a port's name leaves them out. */
    uint32_t node;
    char host[CARD_HOST_MAX + 1];
};

/* The part that is needed for dialling, with as many addresses as keep out within size_max. */
void put_card_core(struct buffer *out, const struct card *card, size_t size_max);
bool get_card_core(struct reader *in, struct card *card);

/* The whole card. A reader ignores what a later release may append. */
void put_card(struct buffer *out, const struct card *card);
bool get_card(struct reader in, struct card *card);

/* The abstract Unix socket on which the card's owner listens. Its name comes from the key, so that
 * another user cannot guess it and get there first. */
socklen_t card_local_address(const struct card *card, struct sockaddr_storage *address);
