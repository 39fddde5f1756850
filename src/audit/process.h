/* What the kernel gave the process that is being audited, and how to start it over. */
#pragma once

#include "audit/bare.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>

static char **arguments;
static char **environment;
static size_t variable_count;
static bool is_run_by_loader; /* as in "ld.so PROGRAM" */

/* glibc passes main's arguments to constructors. The auxiliary vector follows the variables. */
__attribute__((constructor)) static void remember(int count, char **argv, char **envp)
{
    (void)count;
    arguments = argv;
    environment = envp;
    while (envp[variable_count])
        variable_count++;
    for (const unsigned long *pair = (void *)&envp[variable_count + 1]; pair[0]; pair += 2)
        is_run_by_loader = is_run_by_loader || (pair[0] == AT_BASE && pair[1] == 0);
}

/* The key ends with "=". The value is empty if there is none. */
static inline const char *variable(const char *key)
{
    for (char **entry = environment; *entry; entry++) {
        if (text_after(*entry, key))
            return text_after(*entry, key);
    }
    return "";
}

static inline const char *program_path(void)
{
    static char path[PATH_MAX];
    if (is_run_by_loader)
        return arguments[0];
    system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)path, sizeof path - 1);
    return path;
}

/* Runs the program again, with this entry for that key. It returns if that cannot be done: valgrind
 * would not follow, and the loader has consumed its own options. */
static inline void restart_with(const char *key, char *entry)
{
    enum {
        VARIABLES_MAX = 4096
    };
    static char *changed[VARIABLES_MAX + 2];
    if (is_run_by_loader || variable_count > VARIABLES_MAX ||
        text_after_last(variable("LD_PRELOAD="), "vgpreload"))
        return;
    size_t count = 0;
    for (size_t i = 0; i < variable_count; i++) {
        if (!text_after(environment[i], key))
            changed[count++] = environment[i];
    }
    changed[count++] = entry;
    changed[count] = NULL;
    system_call(SYS_execve, (long)program_path(), (long)arguments, (long)changed, 0);
}
