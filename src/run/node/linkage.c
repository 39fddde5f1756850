#include "run/node/linkage.h"

#include "base/alloc.h"
#include "run/node/elf.h"
#include "run/tree/process.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Another loader would take no notice of being asked to trace, and run the program. */
static bool is_glibc_loader(const char *name)
{
    return fnmatch("ld-linux*", name, 0) == 0 || fnmatch("ld64.so.*", name, 0) == 0;
}

bool linkage_stays_at_home(const char *name)
{
    static const char pattern[] =
        "@(lib@(c|m|mvec|dl|pthread|rt|util|anl|resolv|BrokenLocale|thread_db|c_malloc_debug|nss_*|"
        "mpi_abi).so.*|libnsl.so.1|linux-vdso*)";
    return is_glibc_loader(name) || fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Cuts the text short at the last such mark, and returns what followed that; or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *last = NULL;
    for (char *at = text; (at = strstr(at, mark)); at++)
        last = at;
    if (!last)
        return NULL;
    *last = '\0';
    return last + strlen(mark);
}

/* The loader says one of these, and leaves out "NAME => " if that is the path:
 *
 *     <tab>NAME => PATH (0xADDRESS)
 *     <tab>NAME => not found
 *     PROGRAM: PATH: version `VERSION' not found (required by PATH) */
static void take_line(char *line, const char *folder, struct linkage *linkage)
{
    if (*line != '\t') {
        const char *old = cut_at(line, ": version `") ? cut_at(line, ": ") : NULL;
        if (old && !linkage_stays_at_home(basename(old)))
            words_add(&linkage->lacking, basename(old));
        return;
    }
    char *name = line + 1;
    bool is_found = cut_at(name, " (0x") != NULL;
    const char *path = cut_at(name, " => ");
    path = path ? path : name;
    if (strchr(name, '/') || linkage_stays_at_home(name))
        return;
    if (is_found)
        words_take(&linkage->found, xasprintf("%s/%s", *path == '/' ? "" : folder, path));
    else
        words_add(&linkage->lacking, name);
}

static void ask_loader(char *loader, char *path, const struct loading *loading,
                       struct linkage *linkage)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    struct words variables = {0};
    words_take(&variables, xasprintf("LD_LIBRARY_PATH=%s", loading->library_path));
    words_add(&variables, "LD_TRACE_LOADED_OBJECTS=1");
    process_start(&(struct process_spec){.path = loader,
                                         .arguments = (char *[]){loader, path, NULL},
                                         .environment = variables.items,
                                         .folder = loading->folder,
                                         .streams = {-1, ends[1], ends[1]},
                                         .extra = -1,
                                         .death_signal = SIGKILL});
    words_free(&variables);
    close(ends[1]);

    FILE *answer = fdopen(ends[0], "r");
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, answer) > 0;)
        take_line(line, loading->folder, linkage);
    free(line);
    fclose(answer);
}

bool linkage_is_bare(const struct words *needs)
{
    for (size_t i = 0; i < needs->count; i++) {
        if (!linkage_stays_at_home(needs->items[i]))
            return false;
    }
    return true;
}

void linkage_trace(const struct loading *loading, struct linkage *linkage)
{
    const char *path = loading->root;
    struct elf runner;
    struct elf traced;
    elf_read(loading->program, &runner);
    elf_read(path, &traced);
    bool can_tell = runner.loader && is_glibc_loader(basename(runner.loader));

    /* A program's $ORIGIN is the folder of its file, and not that of a link to it. */
    char *file = !can_tell || linkage_is_bare(&traced.needs) ? NULL
                 : traced.loader                             ? realpath(path, NULL)
                                                             : xstrdup(path);
    if (file)
        ask_loader(runner.loader, file, loading, linkage);
    free(file);
    elf_free(&traced);
    elf_free(&runner);
}

const char *linkage_find(const struct linkage *linkage, const char *name)
{
    for (size_t i = 0; i < linkage->found.count; i++) {
        if (strcmp(basename(linkage->found.items[i]), name) == 0)
            return linkage->found.items[i];
    }
    return NULL;
}

void linkage_free(struct linkage *linkage)
{
    words_free(&linkage->found);
    words_free(&linkage->lacking);
}
