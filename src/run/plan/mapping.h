/* Mapping: which host gets each rank of a program. */
#pragma once

#include "control/order.h"

enum map_order {
    MAP_DEFAULT, /* by slot where slots were stated, otherwise evenly, in blocks */
    MAP_BY_SLOT,
    MAP_BY_NODE,
};

enum oversubscription {
    OVERSUBSCRIBE_NOTICE,
    OVERSUBSCRIBE_ALLOW,
    OVERSUBSCRIBE_REFUSE,
};

struct map_policy {
    enum map_order order;
    enum oversubscription oversubscription;
    uint32_t quota;         /* ranks for each node, or 0 */
    enum level quota_level; /* or for each of these, unless it is LEVEL_DEFAULT */
    bool no_local;
    struct binding_policy binding;
};

/* What one host offers to one program. */
struct room {
    uint32_t node;
    uint32_t slots;
    uint32_t used;
    uint32_t limit; /* the most ranks that it may ever hold, or 0 */
    uint32_t quota; /* the policy's, for this host */
    bool stated;    /* the user gave the slots */
};

/* The number of ranks that a program gets if it asks for none in particular. */
uint64_t map_capacity(const struct room *rooms, uint32_t room_count);

/* Gives each of count ranks the index of a room, and adds them to the rooms' use. Returns false if
 * the limits leave too little room. */
bool map_ranks(enum map_order order, struct room *rooms, uint32_t room_count, uint32_t count,
               uint32_t *places);
