#include "run/kit/modules.h"

#include "base/alloc.h"
#include "base/log.h"
#include "run/kit/payload.h"
#include "run/kit/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Set for the compiler, which may be a script that calls a wrapper. That must not wait for us. */
#define BUILDING_VARIABLE "SKIFF_BUILDING_MODULES"

#define HOME "lib/skiff"
#define ARCHIVE "lib" MODULES_LIBRARY ".a"

enum {
    MODE_FOLDER = 0755,
    MODE_MASK = 0022, /* whoever can use the installation can use its modules */
    STATUS_NOT_RUN = 127,
};

/* Each uses only those before it. */
static const char *const sources[] = {
    "share/skiff/mpi_f08_types.F90",
    "share/skiff/mpi.F90",
    "share/skiff/mpi_f08.F90",
};

/* Runs a command with more arguments, in a folder, with all its output to a file. */
static bool succeeds(const struct words *command, const char *arguments, const char *last,
                     const char *folder, int output)
{
    struct words line = {0};
    words_add_all(&line, command);
    words_split(&line, arguments, " ");
    if (last)
        words_add(&line, last);
    pid_t child = fork();
    if (child == 0) {
        char *program = strchr(line.items[0], '/') && *line.items[0] != '/'
                            ? xasprintf("%s/%s", get_current_dir_name(), line.items[0])
                            : line.items[0];
        setenv(BUILDING_VARIABLE, "1", true);
        umask(MODE_MASK);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        if (chdir(folder) == 0)
            execvp(program, line.items);
        dprintf(output, "%s: %m\n", line.items[0]);
        _exit(STATUS_NOT_RUN);
    }
    words_free(&line);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* The name is a hash of the source, the compiler's words, and what it says of its version. */
static char *name_for(const struct words *compiler)
{
    char said[BUFSIZ] = "";
    int output = memfd_create("version", MFD_CLOEXEC);
    succeeds(compiler, "--version", NULL, ".", output);
    if (pread(output, said, sizeof said - 1, 0) > 0)
        said[strcspn(said, "\n")] = '\0';
    close(output);

    unsigned char hash[crypto_generichash_BYTES_MIN];
    char digits[2 * sizeof hash + 1];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct payload_file *source = payload_find(sources[i]);
        if (source)
            crypto_generichash_update(&state, (const void *)source->packed, source->packed_size);
    }
    crypto_generichash_update(&state, (const void *)said, strlen(said) + 1);
    for (size_t i = 1; i < compiler->count; i++)
        crypto_generichash_update(&state, (const void *)compiler->items[i],
                                  strlen(compiler->items[i]) + 1);
    crypto_generichash_final(&state, hash, sizeof hash);
    return xasprintf("modules-%.16s", sodium_bin2hex(digits, sizeof digits, hash, sizeof hash));
}

static void folder_remove(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

static bool compile(const struct words *compiler, const char *prefix, const char *folder)
{
    bool built = true;
    for (size_t i = 0; i < COUNT_OF(sources) && built; i++) {
        char *source = xasprintf("%s/%s", prefix, sources[i]);
        built = succeeds(compiler, "-c -fPIC", source, folder, STDERR_FILENO);
        free(source);
    }
    struct words archiver = {0};
    words_add(&archiver, "ar");
    built = built && succeeds(&archiver, "rcs " ARCHIVE " mpi_f08_types.o mpi.o mpi_f08.o", NULL,
                              folder, STDERR_FILENO);
    if (!built)
        log_say("cannot build the Fortran modules with %s (name another compiler in SKIFF_FC)",
                compiler->items[0]);
    words_free(&archiver);
    return built;
}

static bool is_built(const char *folder)
{
    return access(folder, X_OK) == 0;
}

/* The folder gets its name when it is whole. The lock only saves work, so it may fail. */
static bool build(const struct words *compiler, const char *prefix, const char *home,
                  const char *folder)
{
    int lock = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!getenv(BUILDING_VARIABLE))
        flock(lock, LOCK_EX);
    char *draft = xasprintf("%s.XXXXXX", folder);
    bool built = is_built(folder);
    if (!built && !mkdtemp(draft)) {
        log_say("cannot write %s: %m", draft);
    } else if (!built) {
        built = compile(compiler, prefix, draft);
        if (built && (chmod(draft, MODE_FOLDER) < 0 || rename(draft, folder) < 0) &&
            !is_built(folder)) {
            log_say("cannot write %s: %m", folder);
            built = false;
        }
        folder_remove(draft);
    }
    free(draft);
    close(lock);
    return built;
}

static int make_home(const char *prefix)
{
    char *home = xasprintf("%s/" HOME, prefix);
    mode_t mask = umask(MODE_MASK);
    int error = folder_make(home, MODE_FOLDER);
    umask(mask);
    if (!error && access(home, W_OK) < 0)
        error = -errno;
    free(home);
    return error;
}

/* Returns NULL, having said why, if this user can write nowhere. */
static char *choose_home(const char *prefix, const char *name)
{
    char *shared = xasprintf("%s/" HOME "/%s", prefix, name);
    char *why = NULL;
    char *root = is_built(shared) || make_home(prefix) == 0
                     ? xstrdup(prefix)
                     : place_choose(PLACE_LASTING, make_home, &why);
    char *home = root ? xasprintf("%s/" HOME, root) : NULL;
    if (!home)
        log_say("%s", why);
    free(why);
    free(root);
    free(shared);
    return home;
}

char *modules_find(const char *prefix, const struct words *compiler)
{
    char *name = name_for(compiler);
    char *home = choose_home(prefix, name);
    char *folder = home ? xasprintf("%s/%s", home, name) : NULL;
    if (folder && !is_built(folder) && !build(compiler, prefix, home, folder)) {
        free(folder);
        folder = NULL;
    }
    free(home);
    free(name);
    return folder;
}
