#include "base/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/words.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

const struct setting_entry settings[SETTING_COUNT] = {
    [SETTING_BTL] = {"SKIFF_BTL", "[^]shm,verbs,tcp", "the transports that may be used"},
    [SETTING_PROGRESS] = {"SKIFF_PROGRESS", "on|off", "move messages while the program computes"},
    [SETTING_PROFILE] = {"SKIFF_PROFILE", "on|off", "say at the end where the time went"},
    [SETTING_CROWDED] = {"SKIFF_CROWDED", "on|off", "act as if ranks did, or did not, share CPUs"},
    [SETTING_UNEXPECTED_MAX] = {"SKIFF_UNEXPECTED_MAX", "SIZE[K|M|G|T]|PERCENT%",
                                "the most that a stuck rank holds of unexpected messages"},
    [SETTING_TCP_INCLUDE] = {"SKIFF_TCP_INCLUDE", "NAME|CIDR,...", "use only these interfaces"},
    [SETTING_TCP_EXCLUDE] = {"SKIFF_TCP_EXCLUDE", "NAME|CIDR,...", "never use these interfaces"},
    [SETTING_TCP_PORTS] = {"SKIFF_TCP_PORTS", "FIRST-LAST", "the ports on which ranks listen"},
    [SETTING_TCP_RENO] = {"SKIFF_TCP_RENO", "on|off", "use Reno where the host's default is BBR"},
    [SETTING_VERBS_DEVICE] = {"SKIFF_VERBS_DEVICE", "DEVICE[:PORT[:GID]],...",
                              "use only these adapters"},
    [SETTING_VERBS_LEVEL] = {"SKIFF_VERBS_LEVEL", "0-15", "the service level"},
    [SETTING_VERBS_PKEY] = {"SKIFF_VERBS_PKEY", "KEY", "the InfiniBand partition"},
    [SETTING_VERBS_TRAFFIC_CLASS] = {"SKIFF_VERBS_TRAFFIC_CLASS", "0-255",
                                     "the traffic class of RoCE packets"},
    [SETTING_VERBS_TIMEOUT] = {"SKIFF_VERBS_TIMEOUT", "1-31",
                               "send a packet again after 4.096 us times 2 to this power"},
    [SETTING_VERBS_RETRIES] = {"SKIFF_VERBS_RETRIES", "0-7", "how often it is sent again"},
    [SETTING_VERBS_RING] = {"SKIFF_VERBS_RING", "on|off", "force the RDMA-write ring on or off"},
    [SETTING_VERBS_CACHE] = {"SKIFF_VERBS_CACHE", "on|off", "keep memory registered for reuse"},
    [SETTING_VERBS_RELAXED] = {"SKIFF_VERBS_RELAXED", "on|off", "ask for PCIe relaxed ordering"},
    [SETTING_VERBS_LIBRARY] = {"SKIFF_VERBS_LIBRARY", "PATH",
                               "a libibverbs to use in place of the built-in one"},
    [SETTING_MPIRUN] = {"SKIFF_MPIRUN", "PATH", "the mpirun with which a lone program spawns"},
    [SETTING_ERRHANDLER] = {"SKIFF_ERRHANDLER",
                            "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return",
                            "the initial error handler"},
    [SETTING_NAMES] = {"SKIFF_NAMES", "FOLDER", "where MPI_Publish_name keeps names"},
};

const char *const transport_names[TRANSPORT_COUNT] = {"shm", "verbs", "tcp"};

static char *overrides[SETTING_COUNT];

const char *setting_get(enum setting setting)
{
    const char *value =
        overrides[setting] ? overrides[setting] : getenv(settings[setting].variable);
    return value && *value ? value : NULL;
}

void setting_override(enum setting setting, const char *value)
{
    free(overrides[setting]);
    overrides[setting] = xstrdup(value);
}

bool setting_is_on(enum setting setting, bool by_default)
{
    const char *value = setting_get(setting);
    if (value && strcmp(value, by_default ? "off" : "on") == 0)
        return !by_default;
    return by_default;
}

static bool add_transport(const char *word, size_t size, unsigned *set)
{
    static const struct {
        const char *word;
        unsigned set;
    } words[] = {
        {"shm", 1U << TRANSPORT_SHM},
        {"sm", 1U << TRANSPORT_SHM},
        {"vader", 1U << TRANSPORT_SHM},
        {"verbs", 1U << TRANSPORT_VERBS},
        {"openib", 1U << TRANSPORT_VERBS},
        {"tcp", 1U << TRANSPORT_TCP},
        {"self", 0},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i].word) == size && memcmp(words[i].word, word, size) == 0) {
            *set |= words[i].set;
            return true;
        }
    }
    return false;
}

bool setting_parse_btl(const char *text, unsigned *allowed)
{
    const unsigned all = (1U << TRANSPORT_COUNT) - 1;
    *allowed = all;
    if (!text)
        return true;

    bool excluding = *text == '^';
    unsigned named = 0;
    for (text += excluding;; text++) {
        size_t size = strcspn(text, ",");
        if (!add_transport(text, size, &named))
            return false;
        text += size;
        if (!*text)
            break;
    }
    *allowed = excluding ? all & ~named : named;
    return true;
}

/* Returns the text after the port, or NULL. */
static const char *parse_port(const char *text, uint16_t *port)
{
    char *end = NULL;
    unsigned long value = strtoul(text, &end, 10);
    *port = (uint16_t)value;
    return isdigit((unsigned char)*text) && value >= 1 && value <= UINT16_MAX ? end : NULL;
}

bool setting_parse_ports(const char *text, uint16_t *first, uint16_t *last)
{
    text = parse_port(text, first);
    *last = *first;
    if (text && (*text == '-' || *text == ':'))
        text = parse_port(text + 1, last);
    return text && !*text && *first <= *last;
}

bool setting_parse_size(const char *text, uint64_t whole, uint64_t *size)
{
    static const char units[] = "KMGT";
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || number == UINT64_MAX || (*end && end[1]))
        return false;
    if (*end == '%') {
        *size = whole / 100 * number;
        return number <= 100;
    }
    const char *unit = strchr(units, toupper((unsigned char)*end));
    uint64_t scale = unit && *unit ? UINT64_C(1024) << 10 * (unit - units) : 1;
    return unit && !__builtin_mul_overflow(number, scale, size);
}

static bool is_interface(char *item)
{
    const char *name = strsep(&item, "/");
    if (!item)
        return strlen(name) < IFNAMSIZ && !strchr(name, ' ');
    struct in6_addr address;
    uint32_t bits = 0;
    bool wide = strchr(name, ':') != NULL;
    return inet_pton(wide ? AF_INET6 : AF_INET, name, &address) == 1 &&
           text_to_number(item, 0, wide ? 128 : 32, &bits);
}

static bool is_device(char *item)
{
    const char *name = strsep(&item, ":");
    const char *port = strsep(&item, ":");
    uint32_t number = 0;
    return *name && (!port || text_to_number(port, 1, UINT8_MAX, &number)) &&
           (!item || text_to_number(item, 0, UINT8_MAX, &number));
}

static bool is_list_of(const char *value, bool (*is_item)(char *item))
{
    struct words items = {0};
    words_split(&items, value, ",");
    bool valid = items.count > 0;
    for (size_t i = 0; i < items.count; i++)
        valid = valid && is_item(items.items[i]);
    words_free(&items);
    return valid;
}

static bool is_valid(enum setting setting, const char *value)
{
    unsigned transports = 0;
    uint16_t port = 0;
    uint16_t last_port = 0;
    uint32_t number = 0;
    uint64_t size = 0;
    char *end = NULL;
    switch (setting) {
    case SETTING_BTL:
        return setting_parse_btl(value, &transports);
    case SETTING_UNEXPECTED_MAX:
        return setting_parse_size(value, 0, &size);
    case SETTING_TCP_INCLUDE:
    case SETTING_TCP_EXCLUDE:
        return is_list_of(value, is_interface);
    case SETTING_TCP_PORTS:
        return setting_parse_ports(value, &port, &last_port);
    case SETTING_VERBS_DEVICE:
        return is_list_of(value, is_device);
    case SETTING_VERBS_LEVEL:
        return text_to_number(value, 0, 15, &number);
    case SETTING_VERBS_TRAFFIC_CLASS:
        return text_to_number(value, 0, UINT8_MAX, &number);
    case SETTING_VERBS_TIMEOUT:
        return text_to_number(value, 1, 31, &number);
    case SETTING_VERBS_RETRIES:
        return text_to_number(value, 0, 7, &number);
    case SETTING_VERBS_PKEY:
        return strtoul(value, &end, 0) <= UINT16_MAX && end != value && !*end;
    case SETTING_ERRHANDLER:
        return text_is_one_of(value, settings[setting].form);
    case SETTING_PROGRESS:
    case SETTING_PROFILE:
    case SETTING_CROWDED:
    case SETTING_TCP_RENO:
    case SETTING_VERBS_RING:
    case SETTING_VERBS_CACHE:
    case SETTING_VERBS_RELAXED:
        return strcmp(value, "on") == 0 || strcmp(value, "off") == 0;
    default:
        return true;
    }
}

char *setting_check(enum setting setting, const char *value)
{
    if (is_valid(setting, value))
        return NULL;
    return xasprintf("\"%s\" is not of the form %s", value, settings[setting].form);
}
