/* Lists of hosts, as hostfiles and command lines give them. */
#pragma once

#include "base/map.h"
#include "run/plan/text.h"

enum {
    HOSTS_MAX = 1 << 16,
    SLOTS_MAX = 1 << 20,
};

struct host {
    char *name;
    char *user;         /* empty unless given */
    uint16_t port;      /* 0 unless given */
    uint32_t slots;     /* 0 for a bare name, given once */
    uint32_t max_slots; /* 0 for no limit */
    uint32_t index;     /* in its list */
};

/* A zeroed list is empty. No two of its hosts have the same name, user and port. */
struct host_list {
    struct host **items;
    uint32_t count;
    struct map by_address;
};

void hosts_free(struct host_list *list);

/* Returns NULL if the list has no host of that name, user and port. */
struct host *hosts_find(const struct host_list *list, const struct host *host);

/* Adds a copy. A repeated host adds up, and each bare mention of it then counts as one slot. */
char *hosts_add(struct host_list *list, const struct host *host);

/* "a,a,b:4,user@c,n[01-16]", as -H takes it. */
char *hosts_parse_list(struct host_list *list, const char *text);

/* The path is only for messages. A file that names no host is an error. */
char *hosts_parse_file(struct host_list *list, const char *path, const struct buffer *text);
char *hosts_read_file(struct host_list *list, const char *path);

/* Whether the name is plainly this machine's. It asks no name server. */
bool host_is_local(const struct host *host);
