/* Mapping: which host gets each rank of a program. */
#pragma once

#include "control/order.h"

enum {
    SLOTS_MAX = 1 << 20
};

enum map_order {
    MAP_DEFAULT, /* by slot where slots were stated, otherwise evenly, in blocks */
    MAP_BY_SLOT,
    MAP_BY_NODE,
    MAP_SPAN, /* evenly over the parts of all hosts */
    /* These two pin each rank to a host; see pins.h. */
    MAP_SEQUENCE,
    MAP_RANKFILE,
};

/* The order in which ranks are numbered, once each host has its share. */
enum ranking {
    RANKING_DEFAULT, /* as they were mapped */
    RANKING_BY_SLOT,
    RANKING_BY_NODE,
    RANKING_SPAN, /* round the parts of all hosts */
};

enum oversubscription {
    OVERSUBSCRIBE_NOTICE,
    OVERSUBSCRIBE_ALLOW,
    OVERSUBSCRIBE_REFUSE,
};

struct map_policy {
    enum map_order order;
    enum ranking ranking;
    enum oversubscription oversubscription;
    uint32_t quota;         /* ranks for each node, or 0 */
    enum level quota_level; /* or for each of these, unless it is LEVEL_DEFAULT */
    bool no_local;
    bool no_inherit; /* spawned jobs get the default policy */
    bool in_rounds;  /* Hydra's order: round the hosts again and again, whatever the program */
    char file[POLICY_TEXT_SIZE]; /* the rankfile or the sequence, or empty */
    struct binding_policy binding;
};

/* What one host offers to one program. */
struct room {
    uint32_t node;
    uint32_t slots;
    uint32_t used;
    uint32_t limit;      /* the most ranks that it may ever hold, or 0 */
    uint32_t quota;      /* the policy's, for this host */
    uint32_t map_parts;  /* how many it has of the parts that are mapped to */
    uint32_t rank_parts; /* and of those that ranks go round */
    bool stated;         /* the user gave the slots */
    bool implied;        /* but only as a bare name in a list */
};

/* The number of ranks that a program gets if it asks for none in particular. */
uint64_t map_capacity(const struct room *rooms, uint32_t room_count);

/* Gives each of count ranks the index of a room, and adds them to the rooms' use. Returns false if
 * the limits leave too little room. */
bool map_ranks(const struct map_policy *policy, struct room *rooms, uint32_t room_count,
               uint32_t count, uint32_t *places);
