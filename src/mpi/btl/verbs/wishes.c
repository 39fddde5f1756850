#include "mpi/btl/verbs/wishes.h"

#include "base/alloc.h"
#include "base/settings.h"
#include "mpi/btl/verbs/survey.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    SERVICE_LEVEL_MAX = 15,
    /* Half a second, and four in all. Seven retries would mean for ever to Soft-RoCE. */
    TIMEOUT = 17,
    TIMEOUT_MAX = 31,
    RETRIES = 6,
    RETRIES_MAX = 7,
};

/* A variable that has a say. */
struct source {
    const char *variable;
    const char *text; /* NULL if there is none */
    const char *form;
};

/* To UCX, these words mean the same as no value. */
static struct source ucx_source(const char *variable, const char *form)
{
    const char *text = getenv(variable);
    bool is_set = text && *text && strcasecmp(text, "auto") != 0 && strcmp(text, "all") != 0;
    return (struct source){variable, is_set ? text : NULL, form};
}

static struct source source_of(enum setting setting, const char *ucx_variable)
{
    struct source ours = {settings[setting].variable, setting_get(setting), settings[setting].form};
    return ours.text || !ucx_variable ? ours : ucx_source(ucx_variable, ours.form);
}

static bool reject(struct source source, struct buffer *reason)
{
    buffer_printf(reason, "%s is \"%s\", and must be of the form %s", source.variable, source.text,
                  source.form);
    return false;
}

/* Returns the text after the number, or NULL if none in range is there. */
static const char *parse_number(const char *text, int base, long most, long *number)
{
    char *end = NULL;
    *number = strtol(text, &end, base);
    return isdigit((unsigned char)*text) && *number <= most ? end : NULL;
}

static bool parse_items(const char *text, struct verbs_wishes *wishes)
{
    for (; wishes->count < VERBS_WISHES_MAX; text++) {
        struct verbs_wish *wish = &wishes->items[wishes->count++];
        *wish = (struct verbs_wish){text, strcspn(text, ":,"), VERBS_ANY, VERBS_ANY};
        text += wish->device_size;
        if (strncmp(text, ":*", 2) == 0)
            text += 2;
        else if (*text == ':')
            text = parse_number(text + 1, 10, UINT8_MAX, &wish->port);
        if (text && *text == ':')
            text = parse_number(text + 1, 10, UINT8_MAX, &wish->gid_index);
        if (!text || wish->device_size == 0)
            return false;
        if (*text != ',')
            return *text == '\0';
    }
    return false;
}

static bool read_devices(struct verbs_wishes *wishes, struct buffer *reason)
{
    struct source source = source_of(SETTING_VERBS_DEVICE, "UCX_NET_DEVICES");
    if (!source.text)
        return true;
    wishes->variable = source.variable;
    wishes->excludes = *source.text == '^';
    return parse_items(source.text + wishes->excludes, wishes) || reject(source, reason);
}

static bool read_number(struct source source, int base, long most, long *number,
                        struct buffer *reason)
{
    const char *end = source.text ? parse_number(source.text, base, most, number) : "";
    return (end && !*end) || reject(source, reason);
}

static bool read_byte(struct source source, long least, long most, uint8_t *byte,
                      struct buffer *reason)
{
    long number = *byte;
    if (!read_number(source, 10, most, &number, reason))
        return false;
    *byte = (uint8_t)number;
    return number >= least || reject(source, reason);
}

static bool read_switch(enum setting setting, enum verbs_switch *value, struct buffer *reason)
{
    struct source source = source_of(setting, NULL);
    if (!source.text)
        return true;
    *value = strcmp(source.text, "on") == 0 ? VERBS_ON : VERBS_OFF;
    return *value == VERBS_ON || strcmp(source.text, "off") == 0 || reject(source, reason);
}

bool verbs_wishes_read(struct verbs_wishes *wishes, struct buffer *reason)
{
    struct verbs_survey *survey = &verbs_survey;
    *wishes = (struct verbs_wishes){.gid_index = VERBS_ANY, .partition = VERBS_ANY};
    survey->timeout = TIMEOUT;
    survey->retries = RETRIES;
    return read_devices(wishes, reason) &&
           read_number(ucx_source("UCX_IB_GID_INDEX", "0-255"), 10, UINT8_MAX, &wishes->gid_index,
                       reason) &&
           read_number(source_of(SETTING_VERBS_PKEY, NULL), 0, UINT16_MAX, &wishes->partition,
                       reason) &&
           read_byte(source_of(SETTING_VERBS_LEVEL, "UCX_IB_SL"), 0, SERVICE_LEVEL_MAX,
                     &survey->service_level, reason) &&
           read_byte(source_of(SETTING_VERBS_TRAFFIC_CLASS, "UCX_IB_TRAFFIC_CLASS"), 0, UINT8_MAX,
                     &survey->traffic_class, reason) &&
           read_byte(source_of(SETTING_VERBS_TIMEOUT, NULL), 1, TIMEOUT_MAX, &survey->timeout,
                     reason) &&
           read_byte(source_of(SETTING_VERBS_RETRIES, NULL), 0, RETRIES_MAX, &survey->retries,
                     reason) &&
           read_switch(SETTING_VERBS_RING, &survey->ring, reason) &&
           read_switch(SETTING_VERBS_RELAXED, &survey->relaxed, reason) &&
           read_switch(SETTING_VERBS_CACHE, &survey->cache, reason);
}

static bool names(const struct verbs_wish *wish, const char *device, long port)
{
    char *pattern = xstrndup(wish->device, wish->device_size);
    bool matches = fnmatch(pattern, device, 0) == 0;
    free(pattern);
    return matches && (wish->port == VERBS_ANY || wish->port == port);
}

bool verbs_wishes_allow(const struct verbs_wishes *wishes, const char *device, long port)
{
    for (const struct verbs_wish *wish = wishes->items; wish < wishes->items + wishes->count;
         wish++) {
        if (names(wish, device, port == VERBS_ANY && !wishes->excludes ? wish->port : port))
            return !wishes->excludes;
    }
    return wishes->count == 0 || wishes->excludes;
}

bool verbs_wishes_allow_gid(const struct verbs_wishes *wishes, const char *device, long port,
                            long index, bool is_roce)
{
    bool by_default = !is_roce || wishes->gid_index == VERBS_ANY || wishes->gid_index == index;
    if (wishes->count == 0 || wishes->excludes)
        return by_default;
    for (const struct verbs_wish *wish = wishes->items; wish < wishes->items + wishes->count;
         wish++) {
        if (names(wish, device, port) &&
            (wish->gid_index == VERBS_ANY ? by_default : wish->gid_index == index))
            return true;
    }
    return false;
}
