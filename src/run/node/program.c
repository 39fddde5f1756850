/* Making a program ready to run here: its folder, its variables, its file and those beside it. */
#include "base/alloc.h"
#include "run/kit/kit.h"
#include "run/node/elf.h"
#include "run/node/fitness.h"
#include "run/node/keeper.h"
#include "run/node/node.h"
#include "run/plan/environment.h"
#include "run/plan/pool.h"
#include "run/sync/mirror.h"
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

static const char *value_of(const struct map *variables, const char *key)
{
    const char *entry = map_get(variables, key, strlen(key));
    return entry ? entry + strlen(key) + 1 : "";
}

static void put_first(struct map *variables, const char *key, const char *value)
{
    const char *old = value_of(variables, key);
    set_entry(variables, xasprintf("%s=%s%s%s", key, value, *old ? ":" : "", old));
}

static void take_environment(struct program *program, struct map *variables)
{
    words_free(&program->environment);
    map_each(entry, variables)
        words_take(&program->environment, entry->value);
    map_clear(variables, NULL);
}

static void put_last(struct map *variables, const char *key, const char *value)
{
    const char *old = value_of(variables, key);
    set_entry(variables, xasprintf("%s=%s%s%s", key, old, *old ? ":" : "", value));
}

/* A rank that runs mpirun passes its auditor on. */
static void drop_outer_auditor(struct map *variables)
{
    struct words auditors = {0};
    words_split(&auditors, value_of(variables, "LD_AUDIT"), ":");
    free(map_remove(variables, "LD_AUDIT", strlen("LD_AUDIT")));
    for (size_t i = 0; i < auditors.count; i++) {
        if (strcmp(basename(auditors.items[i]), KIT_AUDIT) != 0)
            put_last(variables, "LD_AUDIT", auditors.items[i]);
    }
    words_free(&auditors);
}

/* A face that is forced is preloaded, and so serves a program that knows its MPI by any name. It
 * comes last, or a PMPI tool would never be called. */
static void offer_libraries(const struct order *order, struct program *program,
                            struct map *variables)
{
    char *why = NULL;
    const struct kit_offer *offer = kit_offer(&why);
    bool is_preloaded = order->face != FACE_STANDARD && faces[order->face].library;
    const char *preloaded =
        is_preloaded ? fitness_library(faces[order->face].library, &(enum face){0}) : NULL;
    drop_outer_auditor(variables);
    if (offer)
        put_first(variables, "LD_LIBRARY_PATH", offer->standard);
    if (preloaded)
        put_last(variables, "LD_PRELOAD", preloaded);
    else if (is_preloaded)
        fail(program, EXIT_FAILURE,
             why ? xstrdup(why) : xasprintf("cannot unpack %s", faces[order->face].library));
    else if (!offer)
        node_say("library", "%s: ranks must find the MPI library by themselves: %s", this_node.host,
                 why);
    free(why);
}

/* A plain program of Skiff's own finds its library with no help, and a 32-bit loader would only
 * complain of the auditor. */
static void offer_auditor(const struct order *order, struct program *program)
{
    char *why = NULL;
    const struct kit_offer *offer = kit_offer(&why);
    free(why);
    struct elf file;
    elf_read(program->path, &file);
    bool is_plain = words_contain(&file.needs, faces[FACE_STANDARD].library) &&
                    linkage_is_bare(&file.needs) && !file.has_rpath &&
                    (order->face == FACE_ANY || order->face == FACE_STANDARD);
    if (is_plain)
        faces_report(order, program->path, FACE_STANDARD);
    if (offer && !is_plain && !file.is_other_size && order->face != FACE_NATIVE) {
        struct map variables = {0};
        set_entries(&variables, &program->environment);
        put_last(&variables, "LD_AUDIT", offer->audit);
        set_entry(&variables, xasprintf("VALGRIND_OPTS=--suppressions=%s %s", offer->suppressions,
                                        value_of(&variables, "VALGRIND_OPTS")));
        take_environment(program, &variables);
    }
    elf_free(&file);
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
    take_environment(program, &variables);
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
static char *look_for(const char *name, const struct order_program *ordered,
                      const struct program *program)
{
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

static void fail_to_find(const struct order *order, const char *name, struct program *program)
{
    bool sendable = router_self() != LOCAL_NODE && !strchr(name, '/') && !order->always_send;
    fail(program, STATUS_NOT_FOUND,
         xasprintf("cannot run %s: %s%s", name,
                   strchr(name, '/') ? strerror(ENOENT) : "not found in PATH",
                   sendable ? " (give its path, or --preload-binary, to have it sent)" : ""));
}

/* Settles on this node's file or on a copy of the head's. A wrapper is given the copy's path. */
static bool find_executable(const struct order *order, const struct order_program *ordered,
                            const struct order_executable *executable, struct program *program)
{
    char **word = &program->arguments.items[executable->argument];
    bool send = executable->always_send && router_self() != LOCAL_NODE;
    char *own = send ? NULL : look_for(*word, ordered, program);
    if (own) {
        if (mirror_holds(own))
            words_add(&program->copies, own);
        else if (!order->always_send)
            compare_with_head(own, &executable->label, "--preload-binary sends that");
        free(own);
        return true;
    }
    const char *copy = fetch(&executable->label, program);
    if (!copy)
        return false;
    words_add(&program->copies, copy);
    if (executable->argument == 0) {
        program->path = xstrdup(copy);
    } else {
        free(*word);
        *word = xstrdup(copy);
    }
    return true;
}

/* A copy is alone in its folder, so this hides no other library. */
static void use_library(struct program *program, const char *name, const char *copy)
{
    struct map variables = {0};
    set_entries(&variables, &program->environment);
    char *folder = xstrndup(copy, (size_t)(strrchr(copy, '/') - copy));
    put_first(&variables, "LD_LIBRARY_PATH", folder);
    free(folder);
    take_environment(program, &variables);
    words_add(&program->libraries, name);
}

static struct loading loading_of(const struct program *program, const char *copy)
{
    const char *folders = environment_get(program->environment.items, "LD_LIBRARY_PATH");
    return (struct loading){copy, copy, program->folder, folders ? folders : ""};
}

/* Whether a copy will need the MPI library that it was built for, and not Skiff's. */
static bool needs_own_mpi(const struct order *order, const struct program *program)
{
    bool needs = order->face == FACE_NATIVE || order->face == FACE_STANDARD;
    for (size_t i = 0; i < program->copies.count && order->face == FACE_ANY && !needs; i++) {
        struct loading loading = loading_of(program, program->copies.items[i]);
        struct fitness fitness = fitness_judge(&loading);
        needs = fitness.obstacle && (faces[fitness.face].speaks_pmi || order->size == 1);
        free(fitness.obstacle);
    }
    return needs;
}

/* Returns whether the copies have all that the head can give them. What a library lacks in turn is
 * seen only once it is here. */
static bool find_libraries(const struct order *order, const struct order_program *ordered,
                           struct program *program)
{
    bool is_waiting = false;
    while (program->copies.count && !is_waiting) {
        size_t had = program->libraries.count;
        struct linkage linkage = {0};
        for (size_t i = 0; i < program->copies.count; i++) {
            struct loading loading = loading_of(program, program->copies.items[i]);
            linkage_trace(&loading, &linkage);
        }
        for (uint32_t i = 0; i < ordered->library_count; i++) {
            const char *name = ordered->libraries[i].name;
            if (!words_contain(&linkage.lacking, name) ||
                words_contain(&program->libraries, name) ||
                (kit_has_library(name) && !needs_own_mpi(order, program)))
                continue;
            const char *copy = fetch(&ordered->libraries[i], program);
            if (copy)
                use_library(program, name, copy);
            is_waiting = is_waiting || !copy;
        }
        linkage_free(&linkage);
        if (!is_waiting && program->libraries.count == had)
            words_free(&program->copies);
    }
    return !is_waiting;
}

static bool find_files(const struct order *order, const struct order_program *ordered,
                       struct program *program)
{
    for (; program->executables_found < ordered->executable_count; program->executables_found++) {
        if (!find_executable(order, ordered, &ordered->executables[program->executables_found],
                             program))
            return false;
    }
    const char *name = ordered->arguments.items[0];
    if (!program->path)
        program->path =
            ordered->built_in ? xstrdup("/proc/self/exe") : look_for(name, ordered, program);
    if (!program->path)
        fail_to_find(order, name, program);
    if (program->error || !find_libraries(order, ordered, program))
        return false;
    if (!program->is_found && !ordered->built_in)
        offer_auditor(order, program);
    program->is_found = true;
    return true;
}

bool program_prepare(const struct order *order, uint32_t index, struct program *program)
{
    const struct order_program *ordered = &order->programs[index];
    if (!program->folder) {
        words_add_all(&program->arguments, &ordered->arguments);
        choose_folder(ordered, program);
        compose_environment(order, ordered, program);
    }
    bool ready = !program->error && find_files(order, ordered, program);
    for (uint32_t i = 0; i < order->file_count && !program->error; i++)
        ready = place_file(&order->files[i], program) && ready;
    return ready || program->error;
}

void program_free(struct program *program)
{
    words_free(&program->arguments);
    words_free(&program->environment);
    words_free(&program->copies);
    words_free(&program->libraries);
    free(program->path);
    free(program->folder);
    free(program->error);
}
