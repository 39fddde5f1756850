/* A sender's pool holds the payloads that are too large for a home ring.
 *
 * Any receiver may use its first POOL_COMMON_ROWS cells. The others are for a receiver that has
 * nothing unread, and there is one for each; so receivers that are stopped pin little memory, and
 * never keep a payload from one that is not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pool_place {
    uint32_t row;
    uint32_t offset;
};

/* Copies a payload of at most POOL_CELL_SIZE in, or returns false if that receiver must wait. */
bool pool_put(const void *payload, uint32_t size, bool receiver_has_unread,
              struct pool_place *place);

/* For the receiver, which gives each payload back once. */
const void *pool_get(int sender, struct pool_place place);
void pool_give_back(int sender, struct pool_place place);
