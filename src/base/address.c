#include "base/address.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/settings.h"

#include <fnmatch.h>
#include <string.h>
#include <uv.h>

enum {
    IPV4_SIZE = 4,
    IPV4_OFFSET = sizeof(struct in6_addr) - IPV4_SIZE,
    IP_BITS = 128,
};

/* An interface's address and the network that it is on. */
struct network {
    struct address address;
    int prefix;
    bool allowed;
};

static struct network *networks;
static size_t network_count;
static struct address_list local;

static struct in6_addr map_ipv4(const void *ipv4)
{
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(ip.s6_addr + IPV4_OFFSET, ipv4, IPV4_SIZE);
    return ip;
}

static bool same_prefix(const struct in6_addr *a, const struct in6_addr *b, int bits)
{
    int whole = bits / 8;
    return memcmp(a, b, (size_t)whole) == 0 &&
           (bits % 8 == 0 || (a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - bits % 8) == 0);
}

/* The item is a name, which may have wildcards, an address, or a network in CIDR form. */
static bool item_matches(char *item, const char *interface, const struct in6_addr *ip)
{
    if (fnmatch(item, interface, 0) == 0)
        return true;
    const char *address = strsep(&item, "/");
    struct in6_addr network;
    long bits = item ? strtol(item, NULL, 10) : IP_BITS;
    if (uv_inet_pton(AF_INET, address, &network) == 0) {
        network = map_ipv4(&network);
        bits += item ? IPV4_OFFSET * 8 : 0;
    } else if (uv_inet_pton(AF_INET6, address, &network) != 0) {
        return false;
    }
    return bits >= 0 && bits <= IP_BITS && same_prefix(&network, ip, (int)bits);
}

static bool list_matches(const char *list, const char *interface, const struct in6_addr *ip)
{
    char *copy = xstrdup(list);
    bool found = false;
    for (char *rest = copy; rest && !found;)
        found = item_matches(strsep(&rest, ","), interface, ip);
    free(copy);
    return found;
}

static bool settings_allow(const char *interface, const struct in6_addr *ip)
{
    const char *include = setting_get(SETTING_TCP_INCLUDE);
    const char *exclude = setting_get(SETTING_TCP_EXCLUDE);
    return (!include || list_matches(include, interface, ip)) &&
           (!exclude || !list_matches(exclude, interface, ip));
}

static uint32_t speed_of(const char *interface)
{
    int size = (int)strcspn(interface, ":");
    char *line = host_read_line("/sys/class/net/%.*s/speed", size, interface);
    long speed = line ? strtol(line, NULL, 10) : 0;
    free(line);
    return speed > 0 ? (uint32_t)speed : 0;
}

static struct network network_of(const uv_interface_address_t *interface)
{
    struct network network = {.address.megabits = speed_of(interface->name)};
    struct in6_addr mask = interface->netmask.netmask6.sin6_addr;
    if (interface->address.address4.sin_family == AF_INET) {
        network.address.ip = map_ipv4(&interface->address.address4.sin_addr);
        mask = map_ipv4(&interface->netmask.netmask4.sin_addr);
        memset(&mask, 0xff, IPV4_OFFSET);
    } else {
        network.address.ip = interface->address.address6.sin6_addr;
    }
    for (size_t i = 0; i < sizeof mask; i++)
        network.prefix += __builtin_popcount(mask.s6_addr[i]);
    network.allowed = settings_allow(interface->name, &network.address.ip);
    return network;
}

/* Inserts by falling score, after its equals. The worst falls off the end of a full list. */
static void insert(struct address_list *list, uint64_t *scores, struct address address,
                   uint64_t score)
{
    size_t place = list->count;
    for (; place > 0 && scores[place - 1] < score; place--) {
        if (place < ADDRESS_COUNT_MAX) {
            list->items[place] = list->items[place - 1];
            scores[place] = scores[place - 1];
        }
    }
    if (place < ADDRESS_COUNT_MAX) {
        list->items[place] = address;
        scores[place] = score;
    }
    list->count = min_size(list->count + 1, ADDRESS_COUNT_MAX);
}

const struct address_list *address_local(void)
{
    uv_interface_address_t *interfaces;
    int count;
    if (networks || uv_interface_addresses(&interfaces, &count) != 0)
        return &local;

    uint64_t scores[ADDRESS_COUNT_MAX] = {0};
    networks = xcalloc((size_t)count, sizeof *networks);
    for (int i = 0; i < count; i++) {
        if (interfaces[i].is_internal)
            continue;
        struct network network = network_of(&interfaces[i]);
        if (IN6_IS_ADDR_LINKLOCAL(&network.address.ip))
            continue;
        networks[network_count++] = network;
        if (network.allowed)
            insert(&local, scores, network.address, network.address.megabits);
    }
    uv_free_interface_addresses(interfaces, count);
    return &local;
}

struct address address_loopback(void)
{
    return (struct address){.ip = map_ipv4(&(uint32_t){htonl(INADDR_LOOPBACK)})};
}

/* IPv6's wildcard takes IPv4 calls too, but a host with no such address may not have it. */
struct address address_wildcard(void)
{
    const struct address_list *addresses = address_local();
    for (size_t i = 0; i < addresses->count; i++) {
        if (!IN6_IS_ADDR_V4MAPPED(&addresses->items[i].ip))
            return (struct address){0};
    }
    return (struct address){.ip = map_ipv4(&(uint32_t){htonl(INADDR_ANY)})};
}

/* Returns 0 for an address that is not worth trying. */
static uint64_t promise_of(const struct address *address)
{
    const uint64_t routed = 1;
    const uint64_t direct = (uint64_t)1 << 33;
    uint64_t promise = routed + address->megabits;
    bool excluded = false;
    for (size_t i = 0; i < network_count; i++) {
        const struct network *network = &networks[i];
        if (same_prefix(&network->address.ip, &address->ip, IP_BITS))
            return 0;
        if (!same_prefix(&network->address.ip, &address->ip, network->prefix))
            continue;
        uint64_t speed = min_size(network->address.megabits, address->megabits);
        if (network->allowed)
            promise = max_size(promise, direct + speed);
        else
            excluded = true;
    }
    return excluded && promise < direct ? 0 : promise;
}

void address_choose(struct address_list *list)
{
    address_local();
    struct address_list offered = *list;
    uint64_t scores[ADDRESS_COUNT_MAX] = {0};
    list->count = 0;
    for (size_t i = 0; i < offered.count; i++) {
        uint64_t promise = promise_of(&offered.items[i]);
        if (promise)
            insert(list, scores, offered.items[i], promise);
    }
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *out)
{
    if (IN6_IS_ADDR_V4MAPPED(&address->ip)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&ipv4.sin_addr, address->ip.s6_addr + IPV4_OFFSET, IPV4_SIZE);
        memcpy(out, &ipv4, sizeof ipv4);
        return sizeof ipv4;
    }
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = address->ip};
    memcpy(out, &ipv6, sizeof ipv6);
    return sizeof ipv6;
}

void address_describe(const struct address *address, uint16_t port, struct buffer *text)
{
    struct sockaddr_storage socket_address;
    char host[INET6_ADDRSTRLEN] = "";
    address_to_socket(address, port, &socket_address);
    uv_ip_name((struct sockaddr *)&socket_address, host, sizeof host);
    buffer_printf(text, IN6_IS_ADDR_V4MAPPED(&address->ip) ? "%s:%u" : "[%s]:%u", host, port);
}

void put_address(struct buffer *out, const struct address *address)
{
    size_t offset = IN6_IS_ADDR_V4MAPPED(&address->ip) ? IPV4_OFFSET : 0;
    put_u8(out, offset ? 4 : 6);
    buffer_append(out, address->ip.s6_addr + offset, sizeof address->ip - offset);
    put_u32(out, address->megabits);
}

struct address get_address(struct reader *in)
{
    struct address address = address_loopback();
    size_t offset = get_u8(in) == 4 ? IPV4_OFFSET : 0;
    get_bytes(in, sizeof address.ip - offset, address.ip.s6_addr + offset);
    address.megabits = get_u32(in);
    return address;
}
