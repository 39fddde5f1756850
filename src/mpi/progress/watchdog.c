#include "mpi/progress/watchdog.h"

#include "base/compiler.h"
#include "base/host.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000
};

static int timer = -1;
static uint64_t period;
static _Atomic uint64_t hungry_at = UINT64_MAX;
static atomic_bool expired; /* it publishes nothing; lock_try_borrow says what orders it */

static void set_timer(uint64_t deadline)
{
    struct itimerspec when = {
        .it_value = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)}};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void restart(uint64_t now)
{
    atomic_store(&expired, false);
    atomic_store_explicit(&hungry_at, now + period / 2, memory_order_relaxed);
    set_timer(now + period);
}

int watchdog_open(uint64_t period_ns)
{
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0)
        return -errno;
    period = period_ns;
    restart(host_now());
    return 0;
}

void watchdog_close(void)
{
    atomic_store(&expired, false);
    atomic_store(&hungry_at, UINT64_MAX);
    close(timer);
}

void watchdog_feed(uint64_t now)
{
    if (now > atomic_load_explicit(&hungry_at, memory_order_relaxed))
        restart(now);
}

void watchdog_revive(void)
{
    if (watchdog_has_expired())
        restart(host_now());
}

void watchdog_trip(void)
{
    set_timer(1);
}

bool watchdog_has_expired(void)
{
    return atomic_load(&expired);
}

void watchdog_sleep(int descriptor, int limit_ms)
{
    struct pollfd watched[] = {{.fd = timer, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    uint64_t count;
    poll(watched, COUNT_OF(watched), limit_ms);
    if (watched[0].revents && read(timer, &count, sizeof count) > 0)
        atomic_store(&expired, true);
}
