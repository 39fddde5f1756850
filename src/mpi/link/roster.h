/* An ordered list of processes that never changes once it is built: what groups and contexts are
 * made of. Members of this job are kept as ranges of ranks, and get a peer only when it is asked
 * for, so a regular roster takes a few bytes at any size. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/ranges.h"
#include "control/name.h"

struct peer;

struct roster {
    int references;
    int size;
    int rank; /* this process's place, or MPI_UNDEFINED */

    /* The rest is roster.c's own. */
    struct ranges members; /* each is a rank of this job, or else ~i for foreign[i] */
    int foreign_count;
    struct peer **foreign;
    struct map foreign_by_name; /* made on first use */
};

/* Each of these gives the caller one reference. */
struct roster *roster_world(void);
struct roster *roster_self(void);
struct roster *roster_create(void); /* with no members */

/* These build a roster that nobody else has seen yet. */
void roster_append(struct roster *roster, const struct roster *from, int rank);
void roster_append_rank(struct roster *roster, int rank_in_job);
void roster_append_peer(struct roster *roster, struct peer *peer);

struct roster *roster_hold(struct roster *roster);
void roster_release(struct roster *roster);

/* A process has one peer, so the pointers can be compared and hashed. It lasts with the roster. */
struct peer *roster_peer(struct roster *roster, int rank);

/* The same, but NULL if this process has had no reason to make the peer yet. */
struct peer *roster_known_peer(const struct roster *roster, int rank);

/* Visits, in no particular order, the ranks that have a known peer. It takes time for those, and
 * not for the others. The body must not make a peer known. */
#define roster_each_known(rank, roster)                                                            \
    for (int cursor_ = 0, rank; ((rank) = roster_next_known(roster, &cursor_)) >= 0;)

int roster_next_known(const struct roster *roster, int *cursor);

struct name roster_name(const struct roster *roster, int rank);

/* Returns MPI_UNDEFINED if the process is not a member. */
int roster_rank_of(struct roster *roster, struct name name);

/* A number that is equal for ranks of one job on one node. Every process computes the same one,
 * with no messages, so collectives may be shaped by it. */
uint64_t roster_node(const struct roster *roster, int rank);

/* If a channel to that rank is open, appends what carries it and returns true. The text is "shm",
 * "tcp" or "verbs", then any " key=value" words. */
bool roster_describe_link(const struct roster *roster, int rank, struct buffer *text);
