/* The rank's half of --profile, and the source of MPI_T's performance variables. While it is on it
 * keeps the lock's bias from every thread, and so can do its work on the lock's slow paths: a rank
 * that is not profiled does not even ask whether it is. */
#pragma once

#include "control/name.h"
#include "control/profile.h"
#include "mpi/progress/lock.h"

extern bool profiler_is_on;

/* Bracket each period in which MPI is initialised. */
void profiler_open(void);
void profiler_close(void);

/* Adds a watcher, or takes one away. It counts while it has any, but reports only under --profile.
 * Returns whether profiler_is_on has changed. */
bool profiler_watch(bool watching);

/* What it has counted since the process began. Times are in nanoseconds. */
uint64_t profiler_time(void);
uint64_t profiler_time_in_mpi(void);
struct tally profiler_total(enum profile_table table, const void *key, size_t key_size);

/* Nothing is counted while it is paused, not even the time. */
void profiler_pause(bool paused);

/* Says that a send or a receive has finished. The time spent in MPI since the one before is taken
 * to have been spent waiting for this peer. */
void profiler_count_transfer(struct name peer);

void profiler_count_sent(const char *transport, size_t size);

OUT_OF_LINE void call_enter_slowly(const char *function);
OUT_OF_LINE void call_leave_slowly(void);

/* lock_enter and lock_leave, for an MPI function. */
static ALWAYS_INLINE void call_enter(const char *function)
{
    if (!lock_set_depth(lock_depth() + 1))
        call_enter_slowly(function);
}

static ALWAYS_INLINE void call_leave(void)
{
    if (!lock_set_depth(lock_depth() - 1))
        call_leave_slowly();
}
