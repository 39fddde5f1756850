#include "mpi/call/profiler.h"

#include "base/host.h"
#include "base/settings.h"
#include "mpi/progress/progress.h"
#include "mpi/rte/rte.h"

#include <string.h>

enum {
    /* Reports go as the job runs, so that one that is killed has a profile too. Each comes after
     * this part of the time so far, and not sooner than that. */
    REPORT_DIVISOR = 16,
    REPORT_GAP_MIN_NS = 250000000,
};

/* It runs while the count is above 0. */
struct stopwatch {
    unsigned count;
    uint64_t started;
    uint64_t total;
};

bool profiler_is_on;

static bool is_open;
static bool is_paused;
static bool is_reporting;
static unsigned watchers;

static struct profile unreported;
static struct map reported[PROFILE_TABLE_COUNT];
static struct stopwatch elapsed; /* every other time is read from this one */
static struct stopwatch in_mpi;
static uint64_t reported_elapsed;
static uint64_t reported_in_mpi;
static uint64_t blamed_in_mpi;

static _Thread_local struct {
    const char *function; /* NULL unless this thread's outermost call is being timed */
    uint64_t started;
} call;

static uint64_t stopwatch_read(const struct stopwatch *watch, uint64_t now)
{
    return watch->total + (watch->count ? now - watch->started : 0);
}

static void stopwatch_set(struct stopwatch *watch, unsigned count, uint64_t now)
{
    *watch = (struct stopwatch){count, now, stopwatch_read(watch, now)};
}

uint64_t profiler_time(void)
{
    return stopwatch_read(&elapsed, host_now());
}

uint64_t profiler_time_in_mpi(void)
{
    return stopwatch_read(&in_mpi, profiler_time());
}

struct tally profiler_total(enum profile_table table, const void *key, size_t key_size)
{
    const struct tally *parts[] = {map_get(&reported[table], key, key_size),
                                   map_get(&unreported.tables[table], key, key_size)};
    struct tally total = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        total.count += parts[i] ? parts[i]->count : 0;
        total.amount += parts[i] ? parts[i]->amount : 0;
    }
    return total;
}

static void report(uint64_t now, bool final)
{
    unreported.elapsed = now - reported_elapsed;
    unreported.in_mpi = stopwatch_read(&in_mpi, now) - reported_in_mpi;
    unreported.final = final;
    reported_elapsed += unreported.elapsed;
    reported_in_mpi += unreported.in_mpi;
    rte_profile(&unreported);
    for (int i = 0; i < PROFILE_TABLE_COUNT; i++) {
        map_each(entry, &unreported.tables[i])
            tally_add(&reported[i], entry->key, entry->key_size, *(struct tally *)entry->value);
    }
    profile_clear(&unreported);
}

static void end_call(uint64_t now)
{
    if (elapsed.count || now > call.started)
        tally_add(&unreported.tables[PROFILE_CALLS], call.function, strlen(call.function),
                  (struct tally){1, now - call.started});
    call.function = NULL;
    stopwatch_set(&in_mpi, in_mpi.count - 1, now);
}

static void begin_call(const char *function)
{
    call.function = function;
    call.started = profiler_time();
    stopwatch_set(&in_mpi, in_mpi.count + 1, call.started);
}

void call_enter_slowly(const char *function)
{
    lock_enter_slowly();
    if (unlikely(profiler_is_on) && lock_depth() == 1)
        begin_call(function);
}

/* With no bias, the thread has the lock until lock_leave_slowly. */
void call_leave_slowly(void)
{
    if (unlikely(call.function) && lock_depth() == 0) {
        uint64_t now = profiler_time();
        end_call(now);
        if (is_reporting &&
            now - reported_elapsed > max_size(now / REPORT_DIVISOR, REPORT_GAP_MIN_NS))
            report(now, false);
    }
    lock_leave_slowly();
}

/* The bias stays forbidden between openings, so that the call that opens has the mutex. */
static void settle(void)
{
    bool is_wanted = is_reporting || watchers > 0;
    lock_forbid_bias(is_wanted);
    profiler_is_on = is_open && is_wanted;
    stopwatch_set(&elapsed, profiler_is_on && !is_paused, host_now());
}

void profiler_open(void)
{
    is_open = true;
    is_reporting = setting_is_on(SETTING_PROFILE, false);
    profiler_pause(false);
    if (profiler_is_on && !call.function)
        begin_call(progress_call);
}

void profiler_pause(bool paused)
{
    is_paused = paused;
    settle();
}

bool profiler_watch(bool watching)
{
    bool was_on = profiler_is_on;
    watchers = watching ? watchers + 1 : watchers - 1;
    settle();
    return profiler_is_on != was_on;
}

void profiler_close(void)
{
    uint64_t now = profiler_time();
    if (call.function)
        end_call(now);
    if (is_reporting)
        report(now, true);
    is_open = false;
    settle();
}

void profiler_count_transfer(struct name peer)
{
    uint64_t waited = profiler_time_in_mpi() - blamed_in_mpi;
    blamed_in_mpi += waited;
    if (elapsed.count)
        tally_add(&unreported.tables[PROFILE_PEERS], &peer, sizeof peer, (struct tally){1, waited});
}

void profiler_count_sent(const char *transport, size_t size)
{
    if (elapsed.count)
        tally_add(&unreported.tables[PROFILE_TRANSPORTS], transport, strlen(transport),
                  (struct tally){1, size});
}
