/* An ordered list of processes that never changes: what groups and contexts are made of. */
#pragma once

#include "base/buffer.h"
#include "control/name.h"

struct peer;

struct roster {
    int references;
    int size;
    int rank;             /* this process's place, or MPI_UNDEFINED */
    struct peer *peers[]; /* read them through roster_peer: the world's are made on first use */
};

/* Each of these gives the caller one reference. */
struct roster *roster_world(void);
struct roster *roster_self(void);
struct roster *roster_create(int size, struct peer *const *peers);

struct roster *roster_hold(struct roster *roster);
void roster_release(struct roster *roster);

/* A process has one peer, so the pointers can be compared and hashed. It lasts with the roster. */
struct peer *roster_peer(struct roster *roster, int rank);

/* The same, but NULL if this process has had no reason to make the peer yet. */
struct peer *roster_known_peer(const struct roster *roster, int rank);

struct name roster_name(const struct roster *roster, int rank);

/* A number that is equal for ranks of one job on one node. Every process computes the same one,
 * with no messages, so collectives may be shaped by it. */
uint64_t roster_node(const struct roster *roster, int rank);

/* If a channel to that rank is open, appends what carries it and returns true. The text is "shm",
 * "tcp" or "verbs", then any " key=value" words. */
bool roster_describe_link(const struct roster *roster, int rank, struct buffer *text);
