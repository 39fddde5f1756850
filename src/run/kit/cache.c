/* The libraries that a daemon gives its ranks, and the tools that are linked with them. */
#include "base/alloc.h"
#include "run/kit/kit.h"
#include "run/kit/payload.h"
#include "run/kit/place.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* After a crash, a file that was renamed but not yet written out is short. */
static int unpack(const char *folder, const char *abi, const char *path)
{
    const struct payload_file *file = payload_find(path);
    if (!file)
        return -ENOENT;

    char *home = xasprintf("%s/%s", folder, abi);
    char *target = xasprintf("%s%s", home, strrchr(path, '/'));
    struct stat status;
    int error = 0;
    if (stat(target, &status) < 0 || (size_t)status.st_size != payload_size(file)) {
        char *bytes = payload_open(file);
        error = folder_make(home, S_IRWXU);
        if (!error)
            error = file_replace(target, bytes, payload_size(file), S_IRWXU);
        free(bytes);
    }
    free(target);
    free(home);
    return error;
}

static int fill_standard(const char *folder)
{
    return unpack(folder, "standard", "lib/libmpi_abi.so.1");
}

static int fill_mpich(const char *folder)
{
    int error = unpack(folder, "mpich", "lib/libmpi.so.12");
    return error ? error : unpack(folder, "mpich", "lib/libmpich.so.12");
}

/* The program looks for its library in ../standard. */
static int fill_tools(const char *folder)
{
    int error = fill_standard(folder);
    return error ? error : unpack(folder, "libexec", "libexec/tools");
}

static int check_writable(const char *folder)
{
    return access(folder, W_OK) < 0 ? -errno : 0;
}

const char *kit_cache(char **why)
{
    static char *folder;
    if (!folder)
        folder = place_choose(PLACE_CACHE, check_writable, why);
    return folder;
}

const char *kit_libraries(enum kit_abi abi, char **why)
{
    static struct {
        const char *name;
        int (*fill)(const char *folder);
        char *folder;
    } sets[] = {
        [KIT_ABI_STANDARD] = {"standard", fill_standard, NULL},
        [KIT_ABI_MPICH] = {"mpich", fill_mpich, NULL},
    };
    if (!sets[abi].folder) {
        char *cache = place_choose(PLACE_CACHE, sets[abi].fill, why);
        if (cache)
            sets[abi].folder = xasprintf("%s/%s", cache, sets[abi].name);
        free(cache);
    }
    return sets[abi].folder;
}

char *kit_tools(void)
{
    char *why = NULL;
    char *cache = place_choose(PLACE_CACHE, fill_tools, &why);
    char *path = cache ? xasprintf("%s/libexec/tools", cache) : NULL;
    free(cache);
    free(why);
    return path;
}
