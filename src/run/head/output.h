/* All that mpirun writes: the ranks' output in the form that the options ask for, and its own
 * words. It returns credit to a daemon only while the readers keep up. */
#pragma once

#include "run/head/origin.h"
#include "run/plan/options.h"

struct output_listener {
    void (*failed)(int error); /* a reader has gone, or a write has failed */
    void (*flushed)(void);     /* nothing is left to write */
};

/* The credit is each daemon's. The options and the listener must last. */
void output_init(const struct options *given, uint32_t credit,
                 const struct output_listener *listener);

/* Gets ready for a job's output, and makes the files that it goes to. Returns NULL, or an
 * error to free. */
char *output_prepare(uint32_t job_number, const struct order *order);

void output_take(const struct origin *origin, struct reader bytes);
void output_end_of_rank(struct name name);
bool output_is_flushed(void);

/* Writes whole lines of mpirun's own to stdout. */
void output_print(const char *text);

/* Each writes one line to stderr, after "mpirun: ". trace does so under --verbose, with the time.
 */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
void trace(const char *format, ...) PRINTF_LIKE(1, 2);

/* The terminal's columns, or 0 if the descriptor is no terminal. */
unsigned output_width(int descriptor);

/* Shows a line that the next one replaces, if stderr is a terminal. NULL erases it. */
void output_status(const char *text);

/* Appends "rank 3" or "ranks 0-6,9". The numbers must ascend. */
void format_ranks(struct buffer *text, const uint32_t *ranks, size_t count);
