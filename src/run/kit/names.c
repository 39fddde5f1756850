/* The programs that mpirun stands for when it is called by their names. */
#include "base/alloc.h"
#include "base/log.h"
#include "run/kit/kit.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* the kernel's limit */
};

static int compile_c(char **arguments)
{
    return kit_compile(KIT_C, arguments);
}

static int compile_cxx(char **arguments)
{
    return kit_compile(KIT_CXX, arguments);
}

static int compile_fortran(char **arguments)
{
    return kit_compile(KIT_FORTRAN, arguments);
}

/* Each may be part of a name, as in mpicc.skiff or x86_64-linux-gnu-mpicc. The first found wins. */
static const struct role {
    const char *names[8];
    kit_command *command;
} roles[] = {
    {{"mpirun", "mpiexec"}, NULL},
    {{"mpicxx", "mpic++", "mpiCC", "mpigxx", "mpiicpc", "mpiicpx", "mpiclang++"}, compile_cxx},
    {{"mpicc", "mpigcc", "mpiicc", "mpiicx", "mpiclang"}, compile_c},
    {{"mpifort", "mpif77", "mpif90", "mpifc", "mpiifort", "mpiifx"}, compile_fortran},
    {{"ompi_info"}, kit_ompi_info},
    {{"mpichversion"}, kit_mpichversion},
};

static const struct role *role_named(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        for (const char *const *name = roles[i].names; *name; name++) {
            if (strstr(basename(path), *name))
                return &roles[i];
        }
    }
    return NULL;
}

/* Frees the path. Returns NULL if that is no link. */
static char *follow(char *path)
{
    char target[PATH_MAX] = "";
    char *next = NULL;
    if (readlink(path, target, sizeof target - 1) > 0)
        next = xasprintf("%.*s%s", *target == '/' ? 0 : (int)(basename(path) - path), path, target);
    free(path);
    return next;
}

kit_command *kit_command_named(const char *program)
{
    const struct role *role = role_named(program);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the path's address */
    char *path = role ? NULL : xstrdup((const char *)getauxval(AT_EXECFN));
    for (int links = 0; path && !role && links < LINKS_MAX; links++) {
        role = role_named(path);
        path = follow(path);
    }
    free(path);
    return role ? role->command : NULL;
}
