/* Making a program ready to run here: its folder, its variables, its file and those beside it. */
#include "base/alloc.h"
#include "run/kit/kit.h"
#include "run/node/keeper.h"
#include "run/node/node.h"
#include "run/plan/environment.h"
#include "run/plan/pool.h"
#include "run/tree/files.h"
#include "run/tree/router.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void fail(struct program *program, uint8_t status, char *error)
{
    free(program->error);
    program->error = error;
    program->error_status = status;
}

static void choose_folder(const struct order_program *ordered, struct program *program)
{
    char *inside = xasprintf("%s/.", ordered->folder);
    bool usable = *ordered->folder && access(inside, X_OK) == 0;
    if (!usable && ordered->folder_required)
        fail(program, EXIT_FAILURE, xasprintf("cannot run in %s: %m", ordered->folder));
    free(inside);
    program->folder = usable ? xstrdup(ordered->folder) : getcwd(NULL, 0);
    if (!program->folder)
        program->folder = xstrdup("/");
}

static void set_entry(struct map *variables, char *entry)
{
    free(map_put(variables, entry, strcspn(entry, "="), entry));
}

static void set_entries(struct map *variables, const struct words *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        set_entry(variables, xstrdup(entries->items[i]));
}

static void put_first(struct map *variables, const char *key, const char *value)
{
    const char *old = map_get(variables, key, strlen(key));
    old = old ? old + strlen(key) + 1 : "";
    set_entry(variables, xasprintf("%s=%s%s%s", key, value, *old ? ":" : "", old));
}

static void offer_libraries(const struct order *order, struct program *program,
                            struct map *variables)
{
    char *why = NULL;
    const char *folder = kit_libraries(order->mpich_abi ? KIT_ABI_MPICH : KIT_ABI_STANDARD, &why);
    if (folder)
        put_first(variables, "LD_LIBRARY_PATH", folder);
    if (folder && order->mpich_abi) {
        char *both = xasprintf("%s/libmpi.so.12:%s/libmpich.so.12", folder, folder);
        put_first(variables, "LD_PRELOAD", both);
        free(both);
    }
    if (!folder && order->mpich_abi)
        fail(program, EXIT_FAILURE, xstrdup(why));
    else if (!folder)
        node_say("library", "%s: ranks must find the MPI library by themselves: %s", this_node.host,
                 why);
    free(why);
}

static void compose_environment(const struct order *order, const struct order_program *ordered,
                                struct program *program)
{
    struct map variables = {0};
    /* The head's own daemon has all of mpirun's variables, and the order says which to pass on. */
    bool local = router_self() == LOCAL_NODE;
    for (char **entry = environ; *entry; entry++) {
        if (local ? environment_is_of_host(*entry) || strncmp(*entry, "PATH=", 5) == 0
                  : !environment_is_of_rank(*entry))
            set_entry(&variables, xstrdup(*entry));
    }
    set_entry(&variables, xasprintf("PWD=%s", program->folder));
    /* Python holds back what goes to a pipe, with buffers that Skiff's library cannot reach. */
    if (!order->terminal)
        set_entry(&variables, xstrdup("PYTHONUNBUFFERED=1"));
    set_entries(&variables, &order->environment);
    set_entries(&variables, &ordered->environment);
    if (order->size > 1)
        set_entry(&variables, xstrdup(OPEN_MPI_TRAP_KEY "=" OPEN_MPI_TRAP));
    if (!ordered->built_in)
        offer_libraries(order, program, &variables);

    map_each(entry, &variables)
        words_take(&program->environment, entry->value);
    map_clear(&variables, NULL);
}

static char *in_folder(const char *folder, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Like Open MPI, this looks in the working folder last. Returns NULL if there is no such file. */
static char *look_for(const struct order_program *ordered, const struct program *program)
{
    const char *name = ordered->arguments.items[0];
    const char *path = environment_get(program->environment.items, "PATH");
    struct words folders = {0};
    words_split(&folders, *name == '/' ? "" : ordered->search, ":");
    if (!strchr(name, '/'))
        words_split(&folders, path ? path : "/usr/bin:/bin", ":");

    char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *candidate = xasprintf("%s/%s", folders.items[i], name);
        found = in_folder(program->folder, candidate);
        free(candidate);
        if (!is_program(found)) {
            free(found);
            found = NULL;
        }
    }
    words_free(&folders);
    if (found)
        return found;
    found = in_folder(program->folder, name);
    if (access(found, F_OK) == 0 || errno == EACCES)
        return found;
    free(found);
    return NULL;
}

static void compare_with_head(const char *path, const struct file_label *label, const char *remedy)
{
    struct file_label own;
    if (files_label(path, &own) == 0 && own.fingerprint == label->fingerprint)
        return;
    node_say(label->name, "%s: using its own %s, which differs from the one here (%s)",
             this_node.host, path, remedy);
}

/* Returns NULL while the file is on its way, and on failure. */
static const char *fetch(const struct file_label *label, struct program *program)
{
    const char *error = NULL;
    const char *path = files_want(label, &error);
    if (error)
        fail(program, EXIT_FAILURE, xasprintf("cannot receive %s: %s", label->name, error));
    return path;
}

/* Hosts may share the folder, so the file appears whole, and only its maker removes it. */
static int place_copy(const char *copy, const char *path)
{
    uint64_t random = 0;
    uv_fs_t request;
    uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
    char *partial = xasprintf("%s.%016" PRIx64, path, random);
    keeper_remove_draft(partial);
    int error = uv_fs_copyfile(NULL, &request, copy, partial, UV_FS_COPYFILE_EXCL, NULL);
    uv_fs_req_cleanup(&request);
    if (!error && link(partial, path) == 0)
        keeper_remove_copy(path, copy);
    else if (!error && errno != EEXIST)
        error = -errno;
    unlink(partial);
    free(partial);
    return error;
}

static bool place_file(const struct file_label *label, struct program *program)
{
    char *path = in_folder(program->folder, label->name);
    bool present = access(path, F_OK) == 0;
    const char *copy = present ? NULL : fetch(label, program);
    int error = copy ? place_copy(copy, path) : 0;
    if (present)
        compare_with_head(path, label, "remove it to have that one sent");
    if (error)
        fail(program, EXIT_FAILURE, xasprintf("cannot write %s: %s", path, strerror(-error)));
    free(path);
    return present || copy;
}

static void find_file(const struct order *order, const struct order_program *ordered,
                      struct program *program)
{
    const char *name = ordered->arguments.items[0];
    bool send = ordered->has_file && order->always_send && router_self() != LOCAL_NODE;
    program->path = ordered->built_in ? xstrdup("/proc/self/exe")
                    : send            ? NULL
                                      : look_for(ordered, program);
    if (program->path && ordered->has_file) {
        compare_with_head(program->path, &ordered->file, "--preload-binary sends that");
    } else if (ordered->has_file) {
        const char *copy = fetch(&ordered->file, program);
        program->path = copy ? xstrdup(copy) : NULL;
    } else if (!program->path) {
        bool sendable = router_self() != LOCAL_NODE && !strchr(name, '/') && !order->always_send;
        fail(program, STATUS_NOT_FOUND,
             xasprintf("cannot run %s: %s%s", name,
                       strchr(name, '/') ? strerror(ENOENT) : "not found in PATH",
                       sendable ? " (give its path, or --preload-binary, to have it sent)" : ""));
    }
    if (program->path && order->size > 1 && linkage_needs_open_mpi(program->path))
        fail(program, EXIT_FAILURE,
             xasprintf("%s is linked with Open MPI, and every copy would take itself for rank 0 "
                       "(rebuild it with mpirun --cc, or start it with Open MPI's own mpirun)",
                       name));
}

bool program_prepare(const struct order *order, uint32_t index, struct program *program)
{
    const struct order_program *ordered = &order->programs[index];
    if (!program->folder) {
        choose_folder(ordered, program);
        compose_environment(order, ordered, program);
    }
    if (!program->path && !program->error)
        find_file(order, ordered, program);
    bool ready = program->path != NULL;
    for (uint32_t i = 0; i < order->file_count && !program->error; i++)
        ready = place_file(&order->files[i], program) && ready;
    return ready || program->error;
}

void program_free(struct program *program)
{
    words_free(&program->environment);
    free(program->path);
    free(program->folder);
    free(program->error);
}
