/* Where a rank's time and bytes went, for --profile. A rank reports what is new since its last
 * report, and the head adds the reports up. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

struct tally {
    uint64_t count;
    uint64_t amount;
};

/* Each is a map to struct tally. */
enum profile_table {
    PROFILE_CALLS,      /* by the function's name: calls, and their nanoseconds */
    PROFILE_TRANSPORTS, /* by the transport's name: messages sent, and their bytes */
    PROFILE_PEERS,      /* by struct name: transfers, and the nanoseconds in MPI that they ended */
    PROFILE_TABLE_COUNT,
};

enum {
    /* A report names only the peers that took the most time, so it does not grow with the job. */
    PROFILE_PEERS_MAX = 16,
};

/* A zeroed profile is empty. */
struct profile {
    uint64_t elapsed; /* nanoseconds */
    uint64_t in_mpi;  /* those of them in which any thread was in a call */
    bool final;       /* it ends with MPI's finalization */
    struct map tables[PROFILE_TABLE_COUNT];
};

void tally_add(struct map *table, const void *key, size_t key_size, struct tally more);

/* Returns the table's entries by falling amount, in an array to free. */
const struct map_entry **tally_sort(const struct map *table);

/* u64 elapsed, u64 in MPI, u8 final; then for each table a u32 count of rows, each a blob key, u64
 * count and u64 amount. */
void put_profile(struct buffer *out, const struct profile *profile);

/* Adds a report to the sum. A malformed one sets in->failed, and counts as far as it is sound. */
void get_profile(struct reader *in, struct profile *sum);

void profile_clear(struct profile *profile);
