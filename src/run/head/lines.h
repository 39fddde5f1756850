/* Several writers on one sink, without mixing their lines.
 *
 * Whole lines go out at once. An unfinished line waits a moment for its end, and is then shown, as
 * it may be a prompt. Its writer then has the floor, and the others' lines are held until it
 * finishes. Only if that takes seconds is the line broken. */
#pragma once

#include "base/list.h"
#include "run/head/sink.h"
#include "run/tree/loop.h"

struct lines {
    struct sink sink;
    bool terminal;
    bool line_is_open;    /* the last byte written was no newline */
    struct writer *floor; /* who may go on with that line, or NULL */
    struct list holding;  /* the writers that have bytes to write */
    size_t held;
    struct timer *prompt_timer;
    struct timer *floor_timer;
    bool prompt_timer_runs;
    bool floor_timer_runs;
    bool was_stalled; /* by the reader, when the floor timer last fired */
};

struct writer;

void lines_init(struct lines *lines, int descriptor, void (*wrote)(struct sink *sink));

struct writer *lines_open(struct lines *lines, void *owner);

/* If much is held, returns the owner of the writer that the others wait for; otherwise NULL. Only
 * that one should then be read from. */
void *lines_awaited(const struct lines *lines);

/* When to show an unfinished line at the end of the bytes. */
enum showing {
    SHOW_SOON,
    SHOW_NOW,       /* there is no other writer */
    SHOW_WITH_REST, /* a full buffer cut it, so it is no prompt */
};

void lines_write(struct writer *writer, const char *bytes, size_t size, enum showing showing);

/* The writer is freed once its last bytes have gone out. */
void lines_close(struct writer *writer);

/* Writes whole lines of mpirun's own, without waiting for the floor. */
void lines_interject(struct lines *lines, const char *text);
