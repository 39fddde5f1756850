/* Lists of hosts, as hostfiles and command lines give them. */
#pragma once

#include "base/map.h"
#include "run/plan/mapping.h"
#include "run/plan/text.h"

enum {
    HOSTS_MAX = 1 << 16,
    MENTIONS_MAX = 1 << 24,
};

struct host {
    char *name;
    char *user;         /* empty unless given */
    char *binding;      /* a value of --bind-to for this host alone, or NULL */
    uint16_t port;      /* 0 unless given */
    uint32_t slots;     /* 0 for a bare name, given once */
    uint32_t max_slots; /* 0 for no limit */
    uint32_t index;     /* in its list */
    bool by_cores;      /* it was given a slot for each core, as a:* */
};

/* One place where a list names a host. */
struct mention {
    uint32_t index;
    uint32_t slots;
};

/* How a hostfile gives its slots. */
enum host_dialect {
    DIALECT_OPEN_MPI = 1, /* a slots=2 */
    DIALECT_HYDRA = 2,    /* a:2 */
};

/* A zeroed list is empty. No two of its hosts have the same name, user and port. */
struct host_list {
    struct host **items;
    uint32_t count;
    struct map by_address;
    struct mention *mentions; /* in the order given */
    size_t mention_count;
    unsigned dialects;
    bool allows_relative; /* it may have names such as +n0, which pins_resolve replaces */
    bool has_relative;
};

void hosts_free(struct host_list *list);

/* Returns NULL if the list has no host of that name, user and port. */
struct host *hosts_find(const struct host_list *list, const struct host *host);

/* Adds a copy. A repeated host adds up, and each bare mention of it then counts as one slot. */
char *hosts_add(struct host_list *list, const struct host *host);

/* "a,a,b:4,user@c,n[01-16]", as -H takes it. Here and in a file, a host of no slots is left out. */
char *hosts_parse_list(struct host_list *list, const char *text);

/* The path is only for messages. A file that names no host is an error. */
char *hosts_parse_file(struct host_list *list, const char *path, const struct buffer *text);
char *hosts_read_file(struct host_list *list, const char *path);

/* Calls visit for each line that says something, without comments and with one space between
 * words. */
char *hosts_each_line(const char *path, const struct buffer *text,
                      char *(*visit)(void *context, char *line), void *context);

/* Takes such a line of a rankfile apart, "rank 0=a slot=1:0", and adds one mention of its host. The
 * slots, which may be empty, last as long as the line. */
char *hosts_parse_rank(struct host_list *list, char *line, uint32_t *rank, const char **slots);

/* Whether the name is plainly this machine's. It asks no name server. */
bool host_is_local(const struct host *host);
