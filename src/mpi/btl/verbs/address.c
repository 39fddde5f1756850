#include "mpi/btl/verbs/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* The forms of a GID, from the least dependable up. */
enum family {
    FAMILY_LINK_LOCAL,
    FAMILY_IPV6,
    FAMILY_IPV4,
};

enum {
    PREFIX_SIZE = 8,       /* of an InfiniBand subnet, and of the usual IPv6 one */
    IPV4_OFFSET = 12,      /* where an IPv4 address lies in a GID */
    IPV4_PREFIX_SIZE = 15, /* a GID has no netmask, so /24 is the guess */
};

static enum family family_of(const struct verbs_address *address)
{
    struct in6_addr ip;
    memcpy(&ip, address->gid.raw, sizeof ip);
    if (IN6_IS_ADDR_V4MAPPED(&ip))
        return FAMILY_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(&ip) ? FAMILY_LINK_LOCAL : FAMILY_IPV6;
}

void verbs_address_put(struct buffer *out, const struct verbs_address *address)
{
    put_string(out, address->device);
    put_u8(out, address->port);
    put_u8(out, address->type);
    put_u8(out, address->mtu);
    put_u8(out, address->near);
    put_u8(out, address->needs_global_route);
    put_u16(out, address->lid);
    put_u16(out, address->partition);
    put_u32(out, address->megabits);
    put_u32(out, address->message_max);
    buffer_append(out, address->gid.raw, sizeof address->gid.raw);
}

void verbs_address_get(struct reader *in, struct verbs_address *address)
{
    *address = (struct verbs_address){0};
    snprintf(address->device, sizeof address->device, "%s", get_string(in));
    address->port = get_u8(in);
    address->type = get_u8(in);
    address->mtu = get_u8(in);
    address->near = get_u8(in);
    address->needs_global_route = get_u8(in);
    address->lid = get_u16(in);
    address->partition = get_u16(in);
    address->megabits = get_u32(in);
    address->message_max = get_u32(in);
    get_bytes(in, sizeof address->gid.raw, address->gid.raw);
    if (address->mtu < IBV_MTU_256 || address->mtu > IBV_MTU_4096 ||
        address->message_max < verbs_mtu_bytes(address->mtu))
        in->failed = true;
}

void verbs_address_describe(const struct verbs_address *address, struct buffer *text)
{
    buffer_printf(text, "%s port %u, ", address->device, address->port);
    if (address->type == IBV_GID_TYPE_IB) {
        buffer_printf(text, "LID %u", address->lid);
        return;
    }
    char ip[INET6_ADDRSTRLEN];
    if (family_of(address) == FAMILY_IPV4)
        inet_ntop(AF_INET, address->gid.raw + IPV4_OFFSET, ip, sizeof ip);
    else
        inet_ntop(AF_INET6, address->gid.raw, ip, sizeof ip);
    buffer_printf(text, "%s%s", ip, address->type == IBV_GID_TYPE_ROCE_V1 ? " by RoCE v1" : "");
}

bool verbs_address_same_port(const struct verbs_address *a, const struct verbs_address *b)
{
    return a->port == b->port && strcmp(a->device, b->device) == 0;
}

static bool share_subnet(const struct verbs_address *a, const struct verbs_address *b)
{
    size_t size = family_of(a) == FAMILY_IPV4 ? IPV4_PREFIX_SIZE : PREFIX_SIZE;
    return memcmp(a->gid.raw, b->gid.raw, size) == 0;
}

static bool can_meet(const struct verbs_address *a, const struct verbs_address *b)
{
    if (a->type != b->type)
        return false;
    if (a->type != IBV_GID_TYPE_IB)
        return family_of(a) == family_of(b);
    /* Two limited members of a partition may not talk to each other. */
    return share_subnet(a, b) && ((a->partition ^ b->partition) & ~VERBS_FULL_MEMBER) == 0 &&
           ((a->partition | b->partition) & VERBS_FULL_MEMBER);
}

uint64_t verbs_path_merit(const struct verbs_address *a, const struct verbs_address *b)
{
    if (!can_meet(a, b))
        return 0;
    bool native = a->type == IBV_GID_TYPE_IB;
    /* All link-local addresses look alike, which says nothing of where their cables lead. */
    bool neighbours = native || (family_of(a) != FAMILY_LINK_LOCAL && share_subnet(a, b));
    const unsigned digits[] = {
        neighbours, a->near + b->near, native, family_of(a), a->type == IBV_GID_TYPE_ROCE_V2,
    };
    uint64_t merit = 1 + min_size(a->megabits, b->megabits);
    for (size_t i = 0; i < COUNT_OF(digits); i++)
        merit = 4 * merit + digits[i];
    return merit;
}
