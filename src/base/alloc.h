/* Allocation that cannot fail: with no memory left, the process says so and aborts.
 * The caller frees each result with free(). */
#pragma once

#include "base/compiler.h"

#include <stdarg.h>
#include <stdlib.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATES void *xmemdup(const void *bytes, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES char *xstrndup(const char *text, size_t size);
ALLOCATES char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
ALLOCATES char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
