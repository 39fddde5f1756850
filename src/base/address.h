/* This host's IP addresses, and the order in which to try another host's. */
#pragma once

#include "base/buffer.h"

#include <netinet/in.h>
#include <sys/socket.h>

enum {
    ADDRESS_COUNT_MAX = 16
};

struct address {
    struct in6_addr ip; /* IPv4 in its mapped form */
    uint32_t megabits;  /* the interface's speed, or 0 if that is unknown */
};

struct address_list {
    size_t count;
    struct address items[ADDRESS_COUNT_MAX];
};

/* The addresses by which other hosts may reach this one, fastest first, as the settings allow. */
const struct address_list *address_local(void);

struct address address_loopback(void);

/* What to bind to take calls at all the local addresses. IPV6_V6ONLY must be off. */
struct address address_wildcard(void);

/* Drops from another host's addresses those that lead back here or that the settings exclude, and
 * puts the most promising first: on a network of ours, then fastest. */
void address_choose(struct address_list *list);

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            struct sockaddr_storage *out);
void address_describe(const struct address *address, uint16_t port, struct buffer *text);

void put_address(struct buffer *out, const struct address *address);
struct address get_address(struct reader *in);
