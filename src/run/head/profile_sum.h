/* What the ranks' profiles come to, and its two forms. It does no I/O. */
#pragma once

#include "control/name.h"
#include "control/profile.h"

struct rank_profile {
    uint32_t job_number;
    uint32_t rank;
    const char *host;
    struct profile profile;

    /* The most nanoseconds that another waited for it, beyond what its own waiting explains. */
    uint64_t delay;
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
