/* The list of performance variables: each is one of the profiler's figures, under a name. */
#pragma once

#include "control/profile.h"
#include "mpi/link/roster.h"

enum {
    COUNTER_NAME_MAX = 64
};

/* One figure, which may be kept for each of several subjects. */
struct measure {
    const char *name; /* it follows the subject's */
    const char *meaning;
    int class;
    bool is_amount;           /* of a tally, and not its count */
    enum profile_table table; /* PROFILE_TABLE_COUNT if it is one of the two clocks */
};

struct counter {
    const struct measure *measure; /* NULL if there is no such counter */
    const char *subject;           /* a function or a transport, or else empty */
};

int counter_count(void);
struct counter counter_at(int index);

void counter_name(struct counter counter, char name[COUNTER_NAME_MAX]);

/* Whether it has a value for each rank of a communicator. */
static inline bool counter_is_by_rank(struct counter counter)
{
    return counter.measure->table == PROFILE_PEERS;
}

/* What the profiler has counted in all, with times in nanoseconds. The roster and the rank matter
 * only to a counter that is by rank. */
uint64_t counter_read(struct counter counter, const struct roster *roster, int rank);
