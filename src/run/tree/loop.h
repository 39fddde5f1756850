/* The one libuv loop of a head or a daemon, as three kinds of event: descriptors, timers and
 * signals. Anything here may be destroyed from inside its own callback. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct watch;
struct timer;

/* Takes over the descriptor and makes it non-blocking. It waits for nothing until watch_set. An
 * error or a hang-up is reported as the events asked for, so that a read or write finds it. */
struct watch *watch_create(int descriptor, void (*ready)(void *context, int events), void *context);

/* The events are UV_READABLE, UV_WRITABLE, both or neither. */
void watch_set(struct watch *watch, int events);
int watch_descriptor(const struct watch *watch);

/* Closes the descriptor. Like the other destroy, it accepts NULL. */
void watch_destroy(struct watch *watch);

struct timer *timer_make(void (*expired)(void *context), void *context);

/* The timer fires once. Starting it again moves that moment. */
void timer_start(struct timer *timer, uint64_t milliseconds);
void timer_stop(struct timer *timer);
void timer_destroy(struct timer *timer);

/* Calls the function once, after serving whatever is ready now. It is the same in every call. */
void loop_call_soon(void (*function)(void));

/* Blocks these signals and delivers them from the loop. No handler is ever installed, so a child
 * that shares our memory until its exec can run none. SIGCHLD is added, and goes to process.h.
 * SIGPIPE, SIGTTIN and SIGXFSZ are blocked too, which turns them into errors. A typed signal
 * came from the terminal. */
void loop_take_signals(const sigset_t *signals, void (*received)(int signal, bool typed));

_Noreturn void loop_run(void);
