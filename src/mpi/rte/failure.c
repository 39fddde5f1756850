#include "mpi/rte/failure.h"

#include "base/alloc.h"

#include <pthread.h>

/* A key, not _Thread_local, so that a thread's text is freed with the thread. */
static pthread_key_t latest;
static pthread_once_t latest_made = PTHREAD_ONCE_INIT;

static void make_latest(void)
{
    pthread_key_create(&latest, free);
}

void failure_describe(const char *format, ...)
{
    pthread_once(&latest_made, make_latest);
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    free(pthread_getspecific(latest));
    pthread_setspecific(latest, text);
}

const char *failure_text(void)
{
    pthread_once(&latest_made, make_latest);
    const char *text = pthread_getspecific(latest);
    return text ? text : "";
}
