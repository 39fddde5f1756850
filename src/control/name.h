/* The one name that a process has everywhere. */
#pragma once

#include "base/buffer.h"

/* It has no padding, so it can be a map's key. */
struct name {
    uint64_t job; /* random, and never 0 */
    uint64_t rank;
};

static inline bool name_equal(struct name a, struct name b)
{
    return a.job == b.job && a.rank == b.rank;
}

static inline bool name_less(struct name a, struct name b)
{
    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

static inline void put_name(struct buffer *out, struct name name)
{
    put_u64(out, name.job);
    put_u32(out, (uint32_t)name.rank);
}

static inline struct name get_name(struct reader *in)
{
    uint64_t job = get_u64(in);
    return (struct name){job, get_u32(in)};
}
