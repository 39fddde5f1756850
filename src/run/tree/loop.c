#include "run/tree/loop.h"

#include "base/alloc.h"
#include "base/log.h"
#include "run/tree/process.h"

#include <sys/signalfd.h>
#include <unistd.h>

struct watch {
    uv_poll_t poll;
    int descriptor;
    int events;
    void (*ready)(void *context, int events);
    void *context;
};

struct timer {
    uv_timer_t handle;
    void (*expired)(void *context);
    void *context;
};

static struct watch *signal_watch;
static void (*signal_listener)(int signal, bool typed);
static void (*soon_called)(void);

static uv_loop_t *the_loop(void)
{
    uv_loop_t *loop = uv_default_loop();
    if (!loop) {
        log_say("cannot start the event loop: %m");
        exit(EXIT_FAILURE);
    }
    return loop;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = container_of(poll, struct watch, poll);
    if (status < 0) {
        /* libuv stops a handle on error. */
        events = watch->events;
        uv_poll_start(poll, events, on_poll);
    }
    watch->ready(watch->context, events);
}

struct watch *watch_create(int descriptor, void (*ready)(void *context, int events), void *context)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.descriptor = descriptor, .ready = ready, .context = context};
    int error = uv_poll_init(the_loop(), &watch->poll, descriptor);
    if (error) {
        log_say("cannot watch descriptor %d: %s", descriptor, uv_strerror(error));
        exit(EXIT_FAILURE);
    }
    return watch;
}

void watch_set(struct watch *watch, int events)
{
    if (events != watch->events)
        uv_poll_start(&watch->poll, events, on_poll);
    watch->events = events;
}

int watch_descriptor(const struct watch *watch)
{
    return watch->descriptor;
}

void watch_destroy(struct watch *watch)
{
    if (!watch)
        return;
    uv_close((uv_handle_t *)&watch->poll, free_handle);
    close(watch->descriptor);
}

static void on_timer(uv_timer_t *handle)
{
    struct timer *timer = container_of(handle, struct timer, handle);
    timer->expired(timer->context);
}

struct timer *timer_make(void (*expired)(void *context), void *context)
{
    struct timer *timer = xmalloc(sizeof *timer);
    *timer = (struct timer){.expired = expired, .context = context};
    uv_timer_init(the_loop(), &timer->handle);
    return timer;
}

void timer_start(struct timer *timer, uint64_t milliseconds)
{
    uv_update_time(the_loop());
    uv_timer_start(&timer->handle, on_timer, milliseconds, 0);
}

void timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

void timer_destroy(struct timer *timer)
{
    if (timer)
        uv_close((uv_handle_t *)&timer->handle, free_handle);
}

static void on_idle(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    soon_called();
}

void loop_call_soon(void (*function)(void))
{
    static uv_idle_t idle;
    if (!soon_called)
        uv_idle_init(the_loop(), &idle);
    soon_called = function;
    uv_idle_start(&idle, on_idle);
}

static void on_signal(void *context, int events)
{
    (void)context;
    (void)events;
    struct signalfd_siginfo info;
    while (read(watch_descriptor(signal_watch), &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD)
            process_reap();
        else
            signal_listener((int)info.ssi_signo, info.ssi_code == SI_KERNEL);
    }
}

void loop_take_signals(const sigset_t *signals, void (*received)(int signal, bool typed))
{
    sigset_t taken = *signals;
    sigaddset(&taken, SIGCHLD);
    sigset_t blocked = taken;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    signal_listener = received;
    signal_watch = watch_create(signalfd(-1, &taken, SFD_CLOEXEC), on_signal, NULL);
    watch_set(signal_watch, UV_READABLE);
    /* A child may have ended while SIGCHLD was still being discarded. */
    process_reap();
}

void loop_run(void)
{
    for (;;)
        uv_run(the_loop(), UV_RUN_DEFAULT);
}
