#include "mpi/call/library.h"

#include "mpi/rte/failure.h"
#include "mpi/rte/rte.h"

#include <string.h>
#include <sys/utsname.h>

struct library library = {.thread_level = MPI_THREAD_SINGLE};

static const struct {
    int level;
    char name[24];
} thread_levels[] = {
    {MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
    {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
    {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
    {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"},
};

const char *thread_level_name(int level)
{
    for (size_t i = 0; i < COUNT_OF(thread_levels); i++)
        if (thread_levels[i].level == level)
            return thread_levels[i].name;
    return NULL;
}

int thread_level_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(thread_levels); i++)
        if (strcmp(thread_levels[i].name, name) == 0)
            return thread_levels[i].level;
    return MPI_UNDEFINED;
}

bool library_is_open(void)
{
    return library.users > 0;
}

const char *library_absence(void)
{
    return library.world == WORLD_FINALIZED ? "MPI_Finalize has been called"
                                            : "MPI_Init has not been called";
}

const char *library_host(void)
{
    static struct utsname system;
    if (rte_self.host)
        return rte_self.host;
    uname(&system);
    return system.nodename;
}
