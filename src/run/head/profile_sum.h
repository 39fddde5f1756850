/* What the ranks' profiles come to, and its two forms. It does no I/O. */
#pragma once

#include "control/name.h"
#include "control/profile.h"

struct rank_profile {
    uint32_t job_number;
    uint32_t rank;
    const char *host;
    struct profile profile;

    /* Of the others' time waiting for this rank, what its own waiting does not explain. */
    uint32_t kept_waiting; /* so many ranks */
    uint64_t delay;        /* the most that one of them lost, in nanoseconds */
};

struct profile_sum {
    struct map by_name; /* of struct rank_profile */

    /* profile_sum_up fills in the rest. */
    struct rank_profile **ranks; /* by job, then by rank */
    size_t count;
    struct profile total; /* without the table of peers */
};

void profile_sum_up(struct profile_sum *sum);

/* The screen needs a rank. */
void profile_sum_write_screen(const struct profile_sum *sum, struct buffer *out);
void profile_sum_write_json(const struct profile_sum *sum, struct buffer *out);
