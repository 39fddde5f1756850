/* The head: the process that the user started. It runs no ranks itself. It owns the jobs, the
 * slots, the terminal and the exit status. */
#pragma once

#include "run/plan/options.h"

/* Runs a program, --pingpong, --check or --adopt to its end, and exits. */
_Noreturn void head_main(const struct options *options);
