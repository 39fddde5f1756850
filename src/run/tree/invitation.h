/* How to call a daemon that is standing by. It holds the key, so it travels only as the daemon's
 * own output and down the tree, never in a command line or a variable. */
#pragma once

#include "base/address.h"
#include "run/tree/seal.h"

struct invitation {
    uint8_t key[SEAL_KEY_SIZE];
    uint64_t host; /* host_identity() */
    uint16_t port;
    struct address_list addresses;
};

/* Returns hexadecimal digits, which the caller frees. They fit in a line of srun's, of 1 KiB. */
char *invitation_format(const struct invitation *invitation);
bool invitation_parse(const char *text, struct invitation *invitation);
