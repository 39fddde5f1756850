#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static char prefix[320] = "skiff";

void log_set_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
}

void log_say(const char *format, ...)
{
    char line[PIPE_BUF];
    size_t size = (size_t)snprintf(line, sizeof line, "%s: ", prefix);

    va_list arguments;
    va_start(arguments, format);
    size += (size_t)vsnprintf(line + size, sizeof line - size, format, arguments);
    va_end(arguments);

    size = min_size(size, sizeof line - 1);
    line[size++] = '\n';
    while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR)
        continue;
}
