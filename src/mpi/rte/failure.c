#include "mpi/rte/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char latest[1024];

void failure_describe(const char *format, ...)
{
    char text[sizeof latest];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest, text, strlen(text) + 1);
}

const char *failure_text(void)
{
    return latest;
}
