#include "control/origin.h"

#include <stddef.h>

/* Not const, or the compiler would take the path to be empty. */
__attribute__((used)) static char slot[sizeof ORIGIN_MARK + ORIGIN_PATH_MAX] = ORIGIN_MARK;

const char *origin_mpirun(void)
{
    const char *path = slot + sizeof ORIGIN_MARK - 1;
    return *path ? path : NULL;
}
