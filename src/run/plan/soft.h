/* The info key "soft" of MPI_Comm_spawn: the counts that would do, and how many ranks fit. */
#pragma once

#include "run/plan/pool.h"

/* Returns the largest count up to most that the value allows, or failing that the least above it
 * and up to limit. Returns 0 if there is none, or if the value is malformed. */
uint32_t soft_count(const char *soft, uint32_t most, uint32_t limit);

/* The most ranks that a soft count may put in the rooms. The universe's size is the user's, or 0.
 */
uint64_t soft_capacity(const struct pool *pool, const struct map_policy *policy,
                       uint32_t universe_size, const struct room *rooms, uint32_t room_count);
