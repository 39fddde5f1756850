#include "run/kit/install.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/version.h"
#include "control/origin.h"
#include "run/kit/kit.h"
#include "run/kit/payload.h"
#include "run/kit/place.h"
#include "run/plan/options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Written last, and named for the build, so that it vouches for all the rest. */
#define STAMP "share/doc/skiff/build"

/* The line of a shell's completion that stands for the table of options. */
#define OPTIONS_MARK "@OPTIONS@\n"

enum {
    MODE_DATA = 0644,
    MODE_PROGRAM = 0755,
};

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {"bin/mpiexec", "mpirun"},
    {"bin/mpicc", "mpirun"},
    {"bin/mpicxx", "mpirun"},
    {"bin/mpic++", "mpirun"},
    {"bin/mpifort", "mpirun"},
    {"bin/mpif90", "mpirun"},
    {"bin/mpif77", "mpirun"},
    {"bin/ompi_info", "mpirun"},
    {"bin/mpichversion", "mpirun"},
    {"lib/libmpi_abi.so", "libmpi_abi.so.1"},
    {"lib/libmpifort_abi.so", "libmpifort_abi.so.1"},
    {"lib/libmpi_abi.a", "libmpi.a"},
    {"lib/pkgconfig/mpi.pc", "skiff.pc"},
    {"lib/pkgconfig/mpi-c.pc", "skiff.pc"},
    {"lib/pkgconfig/mpi-cxx.pc", "skiff.pc"},
    {"share/man/man1/mpiexec.1", "mpirun.1"},
    {"share/man/man1/mpicxx.1", "mpicc.1"},
    {"share/man/man1/mpic++.1", "mpicc.1"},
    {"share/man/man1/mpifort.1", "mpicc.1"},
    {"share/man/man1/mpif90.1", "mpicc.1"},
    {"share/man/man1/mpif77.1", "mpicc.1"},
    {"share/bash-completion/completions/mpiexec", "mpirun"},
};

/* An installation under way. After the first error, every step does nothing. */
struct layout {
    const char *root;   /* where files are written */
    const char *prefix; /* where they will be used, which differs under DESTDIR */
    char *path;         /* the latest file */
    int error;
};

static bool begin_file(struct layout *layout, const char *path)
{
    if (layout->error)
        return false;
    free(layout->path);
    layout->path = xasprintf("%s/%s", layout->root, path);
    char *slash = strrchr(layout->path, '/');
    *slash = '\0';
    layout->error = folder_make(layout->path, MODE_PROGRAM);
    *slash = '/';
    return !layout->error;
}

static void put_file(struct layout *layout, const char *path, const void *bytes, size_t size,
                     mode_t mode)
{
    if (begin_file(layout, path))
        layout->error = file_replace(layout->path, bytes, size, mode);
}

/* It leaves a link that is right alone, since a parallel make installs many times at once. */
static void put_link(struct layout *layout, const char *path, const char *target)
{
    char present[ORIGIN_PATH_MAX] = "";
    if (!begin_file(layout, path) ||
        (readlink(layout->path, present, sizeof present - 1) > 0 && strcmp(present, target) == 0))
        return;
    if (symlink(target, layout->path) == 0)
        return;
    char *draft = xasprintf("%s.%d", layout->path, getpid());
    if (symlink(target, draft) < 0 || rename(draft, layout->path) < 0)
        layout->error = -errno;
    unlink(draft);
    free(draft);
}

static void put_self(struct layout *layout)
{
    if (!begin_file(layout, "bin/mpirun"))
        return;
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *bytes = MAP_FAILED;
    if (file >= 0 && fstat(file, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) {
        layout->error = -errno;
    } else {
        layout->error = file_replace(layout->path, bytes, (size_t)status.st_size, MODE_PROGRAM);
        munmap(bytes, (size_t)status.st_size);
    }
    if (file >= 0)
        close(file);
}

static void put_completion(struct layout *layout, const char *path, const char *bytes, size_t size,
                           const char *mark)
{
    const char *rest = mark + strlen(OPTIONS_MARK);
    struct buffer text = {0};
    buffer_append(&text, bytes, (size_t)(mark - bytes));
    options_list(&text);
    buffer_append(&text, rest, (size_t)(bytes + size - rest));
    put_file(layout, path, text.data, text.size, MODE_DATA);
    buffer_free(&text);
}

/* A library is told where its mpirun is, and a shell what the options are. */
static void put_payload(struct layout *layout, const struct payload_file *file)
{
    char *bytes = payload_open(file);
    size_t size = payload_size(file);
    char *slot = memmem(bytes, size, ORIGIN_MARK, sizeof ORIGIN_MARK);
    if (slot)
        snprintf(slot + strlen(ORIGIN_MARK), ORIGIN_PATH_MAX, "%s/bin/mpirun", layout->prefix);
    const char *mark = slot ? NULL : memmem(bytes, size, OPTIONS_MARK, strlen(OPTIONS_MARK));
    if (mark)
        put_completion(layout, file->path, bytes, size, mark);
    else
        put_file(layout, file->path, bytes, size, MODE_DATA);
    free(bytes);
}

static void put_package_file(struct layout *layout)
{
    char *text = xasprintf("prefix=%s\n"
                           "includedir=${prefix}/include\n"
                           "libdir=${prefix}/lib\n\n"
                           "Name: Skiff\n"
                           "Description: MPI 5.0, with the standard ABI\n"
                           "Version: " SKIFF_VERSION "\n"
                           "Cflags: \"-I${includedir}\"\n"
                           "Libs: \"-L${libdir}\" \"-Wl,--enable-new-dtags,-rpath,${libdir}\" "
                           "-lmpi_abi\n"
                           "Libs.private: -lm\n",
                           layout->prefix);
    put_file(layout, "lib/pkgconfig/skiff.pc", text, strlen(text), MODE_DATA);
    free(text);
}

/* In Tcl, which Lmod reads too. Programs find their library by its run path, and man finds the
 * manuals from PATH. */
static void put_module_file(struct layout *layout)
{
    struct buffer text = {0};
    buffer_printf(&text, "#%%Module\n"
                         "module-whatis {Skiff " SKIFF_VERSION ": an MPI in one file}\n"
                         "conflict skiff\n"
                         "set prefix \"");
    for (const char *at = layout->prefix; *at; at++)
        buffer_printf(&text, "%s%c", strchr("\"[\\", *at) ? "\\" : "", *at);
    buffer_printf(&text, "\"\n"
                         "setenv MPI_HOME $prefix\n"
                         "prepend-path PATH $prefix/bin\n"
                         "prepend-path PKG_CONFIG_PATH $prefix/lib/pkgconfig\n"
                         "if {[info exists env(MANPATH)]} {\n"
                         "    prepend-path MANPATH $prefix/share/man\n"
                         "}\n");
    put_file(layout, "share/modulefiles/skiff/" SKIFF_VERSION, text.data, text.size, MODE_DATA);
    buffer_free(&text);
}

/* Other MPIs' libraries are left out: in a system's lib they would displace the real ones. */
static void put_all(struct layout *layout)
{
    put_self(layout);
    for (const struct payload_file *file = payload; file->path; file++)
        if (!strstr(file->path, ".so.12") && !strstr(file->path, ".so.40") &&
            !strstr(file->path, "libexec/"))
            put_payload(layout, file);
    put_package_file(layout);
    put_module_file(layout);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        put_link(layout, links[i].path, links[i].target);
    put_file(layout, STAMP, kit_build_id(), strlen(kit_build_id()), MODE_DATA);
}

static bool is_installed(const char *prefix)
{
    char *path = xasprintf("%s/" STAMP, prefix);
    FILE *stamp = fopen(path, "re");
    free(path);
    if (!stamp)
        return false;
    char build[64];
    bool same = fgets(build, sizeof build, stamp) && strcmp(build, kit_build_id()) == 0;
    fclose(stamp);
    return same;
}

static int install_if_absent(const char *prefix)
{
    struct layout layout = {.root = prefix, .prefix = prefix};
    if (!is_installed(prefix))
        put_all(&layout);
    free(layout.path);
    return layout.error;
}

/* Returns what is two levels above the running file, or NULL. */
static char *own_prefix(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    for (int level = 0; path && level < 2; level++) {
        char *slash = strrchr(path, '/');
        if (slash)
            *slash = '\0';
    }
    return path;
}

char *install_find(void)
{
    char *prefix = own_prefix();
    if (prefix && is_installed(prefix))
        return prefix;
    free(prefix);

    char *why = NULL;
    prefix = place_choose(PLACE_LASTING, install_if_absent, &why);
    if (!prefix)
        log_say("%s", why);
    free(why);
    return prefix;
}

static char *absolute(const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    char *whole = here ? xasprintf("%s/%s", here, path) : xstrdup(path);
    free(here);
    return whole;
}

int kit_install(const char *prefix)
{
    char *final = absolute(prefix);
    if (!*prefix || strpbrk(final, UNFIT_FOR_PATHS)) {
        log_say("--install needs a folder that a library path can hold, with none of : ; , $");
        free(final);
        return EXIT_FAILURE;
    }
    const char *stage = getenv("DESTDIR");
    char *root = xasprintf("%s%s", stage ? stage : "", final);
    struct layout layout = {.root = root, .prefix = final};
    put_all(&layout);
    if (layout.error)
        log_say("cannot write %s: %s", layout.path, strerror(-layout.error));
    free(layout.path);
    free(root);
    free(final);
    return layout.error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int kit_print_licenses(void)
{
    const struct payload_file *file = payload_find("share/doc/skiff/licenses");
    char *text = payload_open(file);
    size_t written = fwrite(text, 1, payload_size(file), stdout);
    free(text);
    if (written == payload_size(file) && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    log_say("cannot write the licences: %m");
    return EXIT_FAILURE;
}
