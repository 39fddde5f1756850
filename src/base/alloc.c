#include "base/alloc.h"

#include "base/log.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        log_say("out of memory (see ulimit -v)");
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(max_size(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(max_size(count, 1), max_size(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        return checked(NULL);
    return checked(realloc(old, max_size(total, 1)));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t size)
{
    return checked(strndup(text, size));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
