/* The stack of the thread that a signal has struck, read from inside the handler. Nothing here
 * calls malloc. But the process is damaged, so either function may fault or block: the caller must
 * be ready to jump out of it, and what was found until then stands. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    STACK_LINE_MAX = 1000
};

void stack_walk(ucontext_t *context);

/* Undoes what walking did to the context, so that a core file has the registers as they were. */
void stack_restore(ucontext_t *context);

/* Whether a fault at this address means that the stack ran out. */
bool stack_overflowed_at(const void *address);

/* Gives a line for each frame that has not had one, innermost first. With symbols, that takes
 * reading the debugging information of the program and all its libraries. */
void stack_describe(bool with_symbols, void (*emit)(const char *line));
