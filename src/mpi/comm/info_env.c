#include "mpi/comm/info_env.h"

#include "base/settings.h"
#include "gen/bodies.h"
#include "mpi/call/library.h"
#include "mpi/rte/rte.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct info environment = {.handle = MPI_INFO_ENV};

/* Sets "argv" to the words after the first, with spaces between them. */
static void describe_arguments(struct info *info, struct buffer *words)
{
    char *text = buffer_text(words);
    size_t command_size = strlen(text) + 1;
    if (command_size >= words->size)
        return;
    for (size_t i = command_size; i < words->size - 1; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    text[min_size(words->size, command_size + MPI_MAX_INFO_VAL - 1)] = '\0';
    info_set(info, "argv", text + command_size);
}

static void read_command_line(struct buffer *words)
{
    enum {
        ENOUGH = 4 * MPI_MAX_INFO_VAL
    };
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return;
    words->size = fread(buffer_reserve(words, ENOUGH), 1, ENOUGH, file);
    fclose(file);
}

/* Gives the same before and after MPI_Init, so it uses nothing that the launcher tells. */
static void describe_environment(struct info *info, int argc, char **argv)
{
    struct buffer words = {0};
    for (int i = 0; argv && i < argc && argv[i]; i++)
        buffer_append(&words, argv[i], strlen(argv[i]) + 1);
    if (words.size == 0)
        read_command_line(&words);
    info_set(info, "command", buffer_text(&words));
    describe_arguments(info, &words);
    buffer_free(&words);

    struct utsname system;
    char folder[MPI_MAX_INFO_VAL];
    uname(&system);
    info_set(info, "host", system.nodename);
    info_set(info, "arch", system.machine);
    if (getcwd(folder, sizeof folder))
        info_set(info, "wdir", folder);
    if (setting_get(SETTING_ERRHANDLER))
        info_set(info, "mpi_initial_errhandler", setting_get(SETTING_ERRHANDLER));
    info_set(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);
}

struct info *info_env(void)
{
    if (environment.count > 0)
        return &environment;
    describe_environment(&environment, 0, NULL);
    info_set(&environment, "host", library_host());
    if (rte_self.size > 0)
        info_set_number(&environment, "maxprocs", rte_self.size);
    if (library.world != WORLD_AWAITED)
        info_set(&environment, "thread_level", thread_level_name(library.thread_level));
    return &environment;
}

void info_env_forget(void)
{
    info_clear(&environment);
}

int api_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    struct info *made = info_create(NULL);
    describe_environment(made, argc, argv);
    *info = made->handle;
    return MPI_SUCCESS;
}
