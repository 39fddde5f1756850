/* The ways in which a process can be reached over verbs, and which pairs of them are worth trying.
 * Nothing here touches hardware. */
#pragma once

#include "base/buffer.h"

#include <infiniband/verbs.h>

enum {
    VERBS_ADDRESSES_MAX = 32,   /* so many fit in one note */
    VERBS_FULL_MEMBER = 0x8000, /* the bit of a P_Key that is not the partition's number */
};

/* One GID of one port. */
struct verbs_address {
    char device[IBV_SYSFS_NAME_MAX];
    uint8_t port;
    uint8_t type; /* enum ibv_gid_type */
    uint8_t mtu;  /* enum ibv_mtu */
    bool near;    /* as locality.h has it */
    bool needs_global_route;
    uint16_t lid;
    uint16_t partition;
    uint32_t megabits;
    uint32_t message_max; /* the most bytes for one work request */
    union ibv_gid gid;

    /* These mean nothing to a peer, and are not sent. */
    uint8_t gid_index;
    uint16_t partition_index;
    struct verbs_adapter *adapter;
};

void verbs_address_put(struct buffer *out, const struct verbs_address *address);
void verbs_address_get(struct reader *in, struct verbs_address *address);

/* Appends, say, "mlx5_0 port 1, LID 7" or "rxe1 port 1, 10.1.0.1". */
void verbs_address_describe(const struct verbs_address *address, struct buffer *text);

bool verbs_address_same_port(const struct verbs_address *a, const struct verbs_address *b);

/* Returns 0 if two addresses cannot reach each other, and otherwise more for a better path: a
 * faster one, then one within a subnet, then one nearer the processes, then one with the more
 * dependable kind of address. */
uint64_t verbs_path_merit(const struct verbs_address *a, const struct verbs_address *b);

static inline unsigned verbs_mtu_bytes(unsigned mtu)
{
    return 128U << mtu;
}
