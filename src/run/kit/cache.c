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
static int unpack(const char *folder, const char *part, const char *path)
{
    const struct payload_file *file = payload_find(path);
    if (!file)
        return -ENOENT;

    char *home = xasprintf("%s/%s", folder, part);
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

static int fill_offer(const char *folder)
{
    int error = fill_standard(folder);
    if (!error)
        error = unpack(folder, "libexec", "libexec/valgrind.supp");
    return error ? error : unpack(folder, "libexec", "libexec/" KIT_AUDIT);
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

static char *offer_cache;

const struct kit_offer *kit_offer(char **why)
{
    static struct kit_offer offer;
    if (!offer_cache && (offer_cache = place_choose(PLACE_CACHE, fill_offer, why))) {
        offer.standard = xasprintf("%s/standard", offer_cache);
        offer.audit = xasprintf("%s/libexec/" KIT_AUDIT, offer_cache);
        offer.suppressions = xasprintf("%s/libexec/valgrind.supp", offer_cache);
    }
    return offer_cache ? &offer : NULL;
}

bool kit_has_library(const char *name)
{
    char *path = xasprintf("lib/%s", name);
    bool has = strstr(name, ".so.") && payload_find(path);
    free(path);
    return has;
}

/* The standard has "_abi" in the names of its libraries. Any other, if it were on the ranks' search
 * path, would reach programs that are to keep their own. */
char *kit_library(const char *name)
{
    char *why = NULL;
    const char *home = strstr(name, "_abi.") ? "standard" : "lib";
    char *path = xasprintf("lib/%s", name);
    bool is_there =
        kit_has_library(name) && kit_offer(&why) && unpack(offer_cache, home, path) == 0;
    free(path);
    free(why);
    return is_there ? xasprintf("%s/%s/%s", offer_cache, home, name) : NULL;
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
