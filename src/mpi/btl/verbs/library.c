#include "mpi/btl/verbs/library.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/words.h"
#include "mpi/btl/btl.h"
#include "mpi/btl/verbs/provider.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#define HOST_LIBRARY "libibverbs.so.1"

struct verbs_library ibv;

/* With RDMA_STATIC_PROVIDERS the call, unlike the bare symbol, draws the providers into the link.
 */
static struct ibv_device **list_built_in_devices(int *count)
{
    return ibv_get_device_list(count);
}

/* libibverbs is numbered 1.ABI.RELEASE.FIX. */
static unsigned release_in(const char *version)
{
    const char *dot = strncmp(version, "1.", 2) == 0 ? strchr(version + 2, '.') : NULL;
    return dot ? (unsigned)strtoul(dot + 1, NULL, 10) : 0;
}

static struct verbs_library built_in(void)
{
#define BUILT_IN(member, symbol) .member = (symbol),
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)
    struct verbs_library library = {VERBS_FUNCTIONS(BUILT_IN)};
    library.get_device_list = list_built_in_devices;
    library.origin = "built-in";
    library.release = release_in(TEXT_OF(BUILT_IN_VERBS));
    return library;
}

/* No call gives the version, but the file to which the library's name leads ends in it. */
static unsigned release_of(void *function)
{
    Dl_info place;
    char *path = dladdr(function, &place) ? realpath(place.dli_fname, NULL) : NULL;
    const char *suffix = path ? strstr(basename(path), ".so.") : NULL;
    unsigned release = suffix ? release_in(suffix + strlen(".so.")) : 0;
    free(path);
    return release;
}

/* The library is never unloaded, since its providers register themselves for good. */
static bool load(const char *path, struct verbs_library *library, struct buffer *reason)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {
#define SYMBOL(member, symbol) {#symbol, offsetof(struct verbs_library, member)},
        VERBS_FUNCTIONS(SYMBOL)};

    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        const char *error = dlerror();
        buffer_printf(reason, "cannot load %s: %s", path,
                      error ? error : "this program is linked statically");
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(handle, symbols[i].name);
        if (!function) {
            buffer_printf(reason, "%s lacks %s (rdma-core 36 or later has it)", path,
                          symbols[i].name);
            return false;
        }
        memcpy((char *)library + symbols[i].offset, &function, sizeof function);
    }
    library->origin = setting_get(SETTING_VERBS_LIBRARY) ? "chosen" : "host";
    library->release = release_of(dlsym(handle, symbols[0].name));
    return true;
}

double verbs_sysfs_number(double otherwise, char *line)
{
    char *end = line;
    double number = line ? strtod(line, &end) : 0;
    bool found = end != line;
    free(line);
    return found ? number : otherwise;
}

static bool is_listed(struct ibv_device **devices, const char *name, size_t size)
{
    for (; devices && *devices; devices++) {
        if (strlen((*devices)->name) == size && memcmp((*devices)->name, name, size) == 0)
            return true;
    }
    return false;
}

/* Names the adapters that are not among the devices, once for each port that sysfs shows as active.
 * SYSFS_PATH means here what it means to libibverbs. */
static struct words find_unlisted(struct ibv_device **devices)
{
    const char *root = secure_getenv("SYSFS_PATH");
    char *folder = xasprintf("%s/class/infiniband/", root ? root : "/sys");
    char *pattern = xasprintf("%s*/ports/*/state", folder);
    struct words unlisted = {0};
    glob_t ports = {0};
    glob(pattern, 0, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *name = ports.gl_pathv[i] + strlen(folder);
        size_t size = strcspn(name, "/");
        if (verbs_sysfs_number(0, host_read_line("%s", ports.gl_pathv[i])) == IBV_PORT_ACTIVE &&
            !is_listed(devices, name, size))
            words_take(&unlisted, xstrndup(name, size));
    }
    globfree(&ports);
    free(pattern);
    free(folder);
    return unlisted;
}

bool btl_verbs_present(void)
{
    struct words active = find_unlisted(NULL);
    bool present = active.count > 0;
    words_free(&active);
    return present;
}

/* A library, and what it makes of this host. */
struct candidate {
    struct verbs_library library;
    struct ibv_device **devices; /* NULL in place of an empty list */
    struct words missed;
};

static void list_devices(struct candidate *candidate)
{
    const struct verbs_library *library = &candidate->library;
    /* Before Linux 5.12, fork could move a registered page from under the adapter. */
    if (library->is_fork_initialized() == IBV_FORK_DISABLED)
        library->fork_init();

    /* A host's library may have its vendor's own provider, which is newer than its release. */
    bool is_built_in = library->get_device_list == list_built_in_devices;
    struct ibv_device **devices = library->get_device_list(NULL);
    size_t count = 0;
    for (size_t i = 0; devices && devices[i]; i++) {
        if (!is_built_in || !verbs_provider_is_too_old(library->release, devices[i]))
            devices[count++] = devices[i];
    }
    if (devices)
        devices[count] = NULL;
    if (devices && count == 0)
        library->free_device_list(devices);
    candidate->devices = count ? devices : NULL;
    candidate->missed = find_unlisted(candidate->devices);
}

static void dismiss(struct candidate *candidate)
{
    if (candidate->devices)
        candidate->library.free_device_list(candidate->devices);
    words_free(&candidate->missed);
}

/* Takes the newer of the built-in library and the host's, unless the other drives more ports. */
static struct candidate choose(struct buffer *reason)
{
    struct candidate own = {.library = built_in()};
    struct candidate host = {0};
    struct buffer why_not_host = {0};
    bool has_host = btl_verbs_present() && load(HOST_LIBRARY, &host.library, &why_not_host);
    bool host_is_newer = has_host && host.library.release > own.library.release;
    struct candidate *best = host_is_newer ? &host : &own;
    struct candidate *other = host_is_newer ? &own : &host;

    list_devices(best);
    if (has_host && best->missed.count > 0) {
        list_devices(other);
        if (other->missed.count < best->missed.count)
            best = other;
        dismiss(best == &own ? &host : &own);
    }
    if (best->missed.count > 0)
        buffer_printf(reason, "the built-in rdma-core cannot use %s, and %s", best->missed.items[0],
                      has_host ? "nor can " HOST_LIBRARY " (is /dev/infiniband open to this user?)"
                               : buffer_text(&why_not_host));
    buffer_free(&why_not_host);
    return *best;
}

struct ibv_device **verbs_library_open(struct buffer *reason)
{
    const char *path = setting_get(SETTING_VERBS_LIBRARY);
    struct candidate chosen = {0};
    if (!path)
        chosen = choose(reason);
    else if (load(path, &chosen.library, reason))
        list_devices(&chosen);
    else
        return NULL;

    if (!chosen.devices && (path || chosen.missed.count == 0))
        buffer_printf(reason, "there is no RDMA adapter");
    words_free(&chosen.missed);
    ibv = chosen.library;
    return chosen.devices;
}

void verbs_library_describe(struct buffer *text)
{
    buffer_printf(text, " library=%s", ibv.origin);
    if (ibv.release)
        buffer_printf(text, " rdma_core=%u", ibv.release);
}

int verbs_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes)
{
    /* The exported function fills the structure as far as its flags, and no further. */
    *attributes = (struct ibv_port_attr){0};
    return -ibv.query_port(context, port, (struct _compat_ibv_port_attr *)attributes);
}
