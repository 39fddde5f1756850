#include "run/head/sending.h"

#include "base/alloc.h"
#include "run/head/output.h"
#include "run/node/elf.h"
#include "run/node/fitness.h"
#include "run/plan/environment.h"
#include "run/plan/pool.h"
#include "run/tree/files.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum file_kind {
    FILE_OTHER,
    FILE_SCRIPT,
    FILE_BINARY,
};

/* Commands that run one of their arguments. Any other, such as ls or rm, means the host's file. */
static bool is_wrapper(const char *command)
{
    /* clang-format off */
    static const char *const names[] = {
        "env", "time", "timeout", "nice", "ionice", "chrt", "nohup", "setsid", "stdbuf", "setarch",
        "prlimit", "taskset", "numactl", "hwloc-bind", "likwid-pin", "xterm",
        "gdb", "gdbserver", "lldb", "cuda-gdb", "rocgdb", "rr", "valgrind", "compute-sanitizer",
        "strace", "ltrace", "perf", "heaptrack", "likwid-perfctr", "hpcrun", "tau_exec", "vtune",
        "nsys", "ncu", "nvprof", "rocprof",
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(basename(command), names[i]) == 0)
            return true;
    }
    return false;
}

static enum file_kind kind_of(const char *path)
{
    char start[SELFMAG] = "";
    int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return FILE_OTHER;
    bool has_start = pread(file, start, sizeof start, 0) == sizeof start;
    close(file);
    return !has_start                            ? FILE_OTHER
           : memcmp(start, ELFMAG, SELFMAG) == 0 ? FILE_BINARY
           : memcmp(start, "#!", 2) == 0         ? FILE_SCRIPT
                                                 : FILE_OTHER;
}

/* A relative path is looked for in the ranks' folder, and then in mpirun's own. Returns NULL if no
 * file has that name. */
static char *look_for(const struct order_program *program, const char *name)
{
    struct words folders = {0};
    if (!strchr(name, '/')) {
        words_split(&folders, program->search, ":");
        words_split(&folders, getenv("PATH") ? getenv("PATH") : "", ":");
    }
    words_add(&folders, *name == '/' ? "" : program->folder);
    words_add(&folders, *name == '/' ? "" : ".");
    char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        struct stat status;
        char *path = xasprintf("%s/%s", folders.items[i], name);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            found = path;
        else
            free(path);
    }
    words_free(&folders);
    return found;
}

static struct loading loading_of(const struct order *order, const struct order_program *program,
                                 const char *path)
{
    static const char key[] = "LD_LIBRARY_PATH";
    const char *folders = environment_get(program->environment.items, key);
    folders = folders ? folders : environment_get(order->environment.items, key);
    return (struct loading){.program = path,
                            .root = path,
                            .folder = access(program->folder, X_OK) == 0 ? program->folder : "/",
                            .library_path = folders ? folders : ""};
}

static void offer_libraries(const struct order *order, struct order_program *program,
                            const char *path)
{
    struct loading loading = loading_of(order, program, path);
    struct linkage linkage = {0};
    linkage_trace(&loading, &linkage);
    program->libraries =
        xreallocarray(program->libraries, program->library_count + linkage.found.count,
                      sizeof *program->libraries);
    for (size_t i = 0; i < linkage.found.count; i++) {
        if (files_offer(linkage.found.items[i], &program->libraries[program->library_count]) == 0)
            program->library_count++;
    }
    linkage_free(&linkage);
}

/* A bare name is the host's affair, unless --preload-binary says otherwise. Even then a host keeps
 * its own debugger, which is more than one file. */
static void offer_executable(const struct order *order, struct order_program *program,
                             uint32_t argument, const char *path)
{
    const char *name = program->arguments.items[argument];
    bool is_path = strchr(name, '/') != NULL;
    struct order_executable executable = {
        .argument = argument, .always_send = order->always_send && (is_path || !is_wrapper(name))};
    /* Each process has a /proc/self of its own. */
    if (strncmp(name, "/proc/", strlen("/proc/")) == 0 || !(is_path || order->always_send) ||
        files_offer(path, &executable.label) < 0)
        return;
    program->executables =
        xreallocarray(program->executables, program->executable_count + 1, sizeof executable);
    program->executables[program->executable_count++] = executable;
    offer_libraries(order, program, path);
}

/* What a wrapper runs is the first of its arguments that can be run. A script of the user's is
 * taken for a wrapper only if a path to such a file comes straight after it. */
static void offer_command(const struct order *order, struct order_program *program)
{
    char *const *words = program->arguments.items;
    for (uint32_t i = 0; words[i]; i++) {
        bool is_subcommand = i > 0 && strcmp(basename(words[i - 1]), "perf") == 0;
        char *path = is_subcommand ? NULL : look_for(program, words[i]);
        enum file_kind kind = path ? kind_of(path) : FILE_OTHER;
        if (path && (kind != FILE_OTHER || i == 0))
            offer_executable(order, program, i, path);
        free(path);
        if (is_wrapper(words[i]) || (kind == FILE_OTHER && i > 0))
            continue;
        bool may_wrap = kind == FILE_SCRIPT && strchr(words[i], '/') && words[i + 1] &&
                        strchr(words[i + 1], '/');
        char *next = may_wrap ? look_for(program, words[i + 1]) : NULL;
        bool wraps = next && kind_of(next) != FILE_OTHER;
        free(next);
        if (!wraps)
            return;
    }
}

static bool leaves_this_host(const struct order *order)
{
    for (uint32_t i = 0; i < order->run_count; i++) {
        if (order->runs[i].node != LOCAL_NODE)
            return true;
    }
    return false;
}

/* Ranks on their own MPICH cannot reach those on Skiff's library, so where one of a job's programs
 * has to stay there, all do. */
static void keep_together(struct order *order)
{
    for (uint32_t i = 0; i < order->program_count && order->face == FACE_ANY; i++) {
        const struct order_program *program = &order->programs[i];
        char *path = look_for(program, program->arguments.items[0]);
        struct elf file = {0};
        if (path)
            elf_read(path, &file);
        struct loading loading = loading_of(order, program, path);
        struct fitness fitness =
            linkage_is_bare(&file.needs) ? (struct fitness){0} : fitness_judge(&loading);
        if (fitness.face == FACE_MPICH && fitness.has_own) {
            say("the job's programs stay on their own MPI libraries, since %s", fitness.obstacle);
            order->face = FACE_NATIVE;
        }
        free(fitness.obstacle);
        elf_free(&file);
        free(path);
    }
}

char *sending_offer(struct order *order, const struct words *preload_files)
{
    if (order->program_count > 1 && !order->spawned)
        keep_together(order);
    for (uint32_t i = 0; i < order->program_count; i++) {
        struct order_program *program = &order->programs[i];
        if (!program->built_in && (program->folder_required || leaves_this_host(order)))
            offer_command(order, program);
    }
    order->files = xcalloc(preload_files->count, sizeof *order->files);
    for (; order->file_count < preload_files->count; order->file_count++) {
        const char *path = preload_files->items[order->file_count];
        int error = files_offer(path, &order->files[order->file_count]);
        if (error)
            return xasprintf("--preload-files: %s: %s", path, strerror(-error));
    }
    return NULL;
}
