/* Skiff's own words, on stderr: one write a line, so that lines of two processes never mix. */
#pragma once

#include "base/compiler.h"

/* Sets what precedes the colon on each line. The text is copied. */
void log_set_prefix(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes "PREFIX: text" and a newline. It allocates nothing, and cuts a line at 4 KiB. */
void log_say(const char *format, ...) PRINTF_LIKE(1, 2);
