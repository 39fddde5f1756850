#include "run/kit/builtin.h"

#include "run/kit/kit.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A host may have a loader that is not glibc's, which would fail only after the exec. */
static bool can_run(char *path)
{
    posix_spawn_file_actions_t silence;
    posix_spawn_file_actions_init(&silence);
    posix_spawn_file_actions_addopen(&silence, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int status = 0;
    bool ran = posix_spawn(&child, path, &silence, NULL, (char *[]){path, NULL}, environ) == 0 &&
               waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&silence);
    return ran && status == 0;
}

void builtin_become_dynamic(char **argv)
{
    char *path = kit_tools();
    if (path && can_run(path))
        execv(path, argv);
    free(path);
}
