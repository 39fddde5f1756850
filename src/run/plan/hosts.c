#include "run/plan/hosts.h"

#include "base/alloc.h"
#include "run/plan/policy.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

enum {
    NAME_SIZE_MAX = 255,
    RANGE_DIGITS_MAX = 9,
    NO_SLOTS = SLOTS_MAX + 1, /* while a host is read, for slots=0 */
};

static char no_user[] = "";

void hosts_free(struct host_list *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        free(list->items[i]->name);
        free(list->items[i]->user);
        free(list->items[i]->binding);
        free(list->items[i]);
    }
    free(list->items);
    free(list->mentions);
    map_clear(&list->by_address, NULL);
    *list = (struct host_list){0};
}

static char *address_of(const struct host *host)
{
    return xasprintf("%s@%s %u", host->user, host->name, host->port);
}

struct host *hosts_find(const struct host_list *list, const struct host *host)
{
    char *address = address_of(host);
    struct host *found = map_get(&list->by_address, address, strlen(address));
    free(address);
    return found;
}

static char *add_slots(struct host *known, const struct host *host)
{
    size_t slots = max_size(known->slots, 1) + max_size(host->slots, 1);
    if (slots > SLOTS_MAX)
        return xasprintf("%s has more than %d slots", host->name, SLOTS_MAX);
    known->slots = (uint32_t)slots;
    if (host->binding && strcmp(host->binding, known->binding ? known->binding : "") != 0)
        return xasprintf("%s must have its binding where it is first named, and only one",
                         host->name);
    if (known->max_slots || host->max_slots)
        known->max_slots = (uint32_t)max_size(
            slots, min_size((size_t)known->max_slots + host->max_slots, SLOTS_MAX));
    return NULL;
}

char *hosts_add(struct host_list *list, const struct host *host)
{
    struct host *known = hosts_find(list, host);
    if (!known && list->count == HOSTS_MAX)
        return xasprintf("there are more than %d hosts", HOSTS_MAX);
    if (list->mention_count == MENTIONS_MAX)
        return xasprintf("hosts are named more than %d times", MENTIONS_MAX);
    size_t mentions = list->mention_count++;
    if ((mentions & (mentions - 1)) == 0)
        list->mentions = xreallocarray(list->mentions, 2 * mentions + 1, sizeof *list->mentions);
    list->mentions[mentions] = (struct mention){known ? known->index : list->count, host->slots};
    if (known)
        return add_slots(known, host);

    struct host *copy = xmemdup(host, sizeof *host);
    copy->name = xstrdup(host->name);
    copy->user = xstrdup(host->user);
    copy->binding = host->binding ? xstrdup(host->binding) : NULL;
    copy->index = list->count;
    if ((list->count & (list->count - 1)) == 0)
        list->items = xreallocarray(list->items, 2 * list->count + 1, sizeof(struct host *));
    list->items[list->count++] = copy;

    char *address = address_of(host);
    map_put(&list->by_address, address, strlen(address), copy);
    free(address);
    return NULL;
}

static char *complain(const char *word, const char *complaint)
{
    char *shown = text_visible(word);
    char *error = xasprintf("\"%s\" %s", shown, complaint);
    free(shown);
    return error;
}

/* Names become words of the agent's command line, and some agents hand those to a shell. */
static bool is_plain(const char *word, const char *also)
{
    size_t size = 0;
    while (word[size] && (isalnum((unsigned char)word[size]) || strchr(also, word[size])))
        size++;
    return !word[size] && size > 0 && size <= NAME_SIZE_MAX && word[0] != '-' && word[0] != '.';
}

static bool is_ipv6(const char *text)
{
    struct in6_addr address;
    char *bare = xstrndup(text, strcspn(text, "%"));
    bool valid = inet_pton(AF_INET6, bare, &address) == 1;
    free(bare);
    return valid && is_plain(text, ":.%_-");
}

static bool is_relative(const char *name)
{
    uint32_t index = 0;
    return strcmp(name, "+e") == 0 ||
           (strncasecmp(name, "+n", 2) == 0 && text_to_number(name + 2, 0, HOSTS_MAX, &index));
}

static char *add_named(struct host_list *list, struct host host, char *name)
{
    bool relative = list->allows_relative && is_relative(name);
    if (!is_plain(name, "._-") && !is_ipv6(name) && !relative)
        return complain(name, "is not a host name");
    list->has_relative = list->has_relative || relative;
    host.name = name;
    return host.slots == NO_SLOTS ? NULL : hosts_add(list, &host);
}

/* "7" or "01-16". */
static bool parse_range(char *range, uint32_t *first, uint32_t *last, int *digits)
{
    const char *from = strsep(&range, "-");
    *digits = (int)strlen(from);
    return *digits <= RANGE_DIGITS_MAX && text_to_number(from, 0, INT_MAX, first) &&
           text_to_number(range ? range : from, *first, INT_MAX, last);
}

/* Replaces a pattern's first brackets by each of their numbers. */
static char *expand_once(const char *pattern, struct words *names)
{
    const char *open = strchr(pattern, '[');
    const char *close = strchr(open, ']');
    if (!close)
        return complain(pattern, "has a [ with no ]");

    char *ranges = xstrndup(open + 1, (size_t)(close - open - 1));
    char *error = NULL;
    for (char *rest = ranges; rest && !error;) {
        uint32_t first = 0;
        uint32_t last = 0;
        int digits = 0;
        if (!parse_range(strsep(&rest, ","), &first, &last, &digits))
            error = complain(pattern, "has a bad range (write it like n[01-16,20])");
        else if (names->count + last - first >= HOSTS_MAX)
            error = xasprintf("there are more than %d hosts", HOSTS_MAX);
        for (uint32_t number = first; !error && number <= last; number++)
            words_take(names, xasprintf("%.*s%0*u%s", (int)(open - pattern), pattern, digits,
                                        number, close + 1));
    }
    free(ranges);
    return error;
}

static char *add_pattern(struct host_list *list, struct host host, const char *pattern)
{
    struct words names = {0};
    words_add(&names, pattern);
    char *error = NULL;
    while (!error && names.count && strchr(names.items[0], '[')) {
        struct words patterns = names;
        names = (struct words){0};
        for (size_t i = 0; !error && i < patterns.count; i++)
            error = expand_once(patterns.items[i], &names);
        words_free(&patterns);
    }
    for (size_t i = 0; !error && i < names.count; i++)
        error = add_named(list, host, names.items[i]);
    words_free(&names);
    return error;
}

static char *set_count(const char *key, const char *value, uint32_t least, uint32_t most,
                       uint32_t *count)
{
    if (text_to_number(value, least, most, count))
        return NULL;
    char *shown = text_visible(value);
    char *error =
        xasprintf("%s must be a number from %u to %u, not \"%s\"", key, least, most, shown);
    free(shown);
    return error;
}

static char *set_slots(const char *key, const char *value, struct host *host)
{
    host->by_cores = text_is_one_of(value, "*|auto");
    if (host->by_cores)
        return NULL;
    char *error = set_count(key, value, 0, SLOTS_MAX, &host->slots);
    host->slots = host->slots ? host->slots : NO_SLOTS;
    return error;
}

static char *set_user(struct host *host, char *user)
{
    host->user = user;
    return is_plain(user, "._-@") ? NULL : complain(user, "is not a user name");
}

/* Takes "[user@]name[:slots[:interface]]" apart in place. An IPv6 address needs brackets to have
 * slots. The interface is passed over, as Hydra does. */
static char *parse_address(char *word, struct host *host)
{
    char *at = strrchr(word, '@');
    host->name = at ? at + 1 : word;
    char *slots = is_ipv6(host->name) ? NULL : strchr(host->name, ':');
    char *close = strchr(host->name, ']');
    if (host->name[0] == '[' && close && memchr(host->name, ':', (size_t)(close - host->name)) &&
        (!close[1] || close[1] == ':')) {
        slots = close[1] ? close + 1 : NULL;
        *close = '\0';
        host->name++;
    }
    if (slots)
        *slots++ = '\0';
    char *interface = slots ? strchr(slots, ':') : NULL;
    if (interface && is_plain(interface + 1, "._-="))
        *interface = '\0';
    if (at)
        *at = '\0';
    char *error = at ? set_user(host, word) : NULL;
    return error || !slots ? error : set_slots("slots", slots, host);
}

char *hosts_parse_list(struct host_list *list, const char *text)
{
    char *error = NULL;
    size_t before = list->mention_count;
    while (!error && *(text += strspn(text, ", \t\r\n"))) {
        size_t size = 0;
        for (bool inside = false; text[size] && (inside || !strchr(", \t\r\n", text[size])); size++)
            inside = text[size] == '[' || (inside && text[size] != ']');

        char *word = xstrndup(text, size);
        struct host host = {.user = no_user};
        error = parse_address(word, &host);
        if (!error)
            error = add_pattern(list, host, host.name);
        free(word);
        text += size;
    }
    return error || list->mention_count > before ? error : xstrdup("the list names no host");
}

static char *parse_attribute(char *word, struct host *host)
{
    char *value = strchr(word, '=');
    if (!value)
        return complain(word, "is not KEY=VALUE (give one host a line, as in: node1 slots=4)");
    *value++ = '\0';
    if (text_is_one_of(word, "slots|cpu|count"))
        return set_slots(word, value, host);
    if (text_is_one_of(word, "max_slots|max-slots|slots_max|slots-max|max_cpu|max-cpu|cpu_max|"
                             "cpu-max|max_count|max-count|count_max|count-max"))
        return set_count(word, value, 0, SLOTS_MAX, &host->max_slots);
    if (strcasecmp(word, "binding") == 0) {
        host->binding = value;
        return text_locate(word, policy_parse_bind(&(struct binding_policy){0}, value));
    }
    if (text_is_one_of(word, "user|username|user_name|user-name"))
        return set_user(host, value);
    if (strcasecmp(word, "port") != 0)
        return complain(word, "is not one of slots, max_slots, port, user and binding");
    uint32_t port = 0;
    char *error = set_count(word, value, 1, UINT16_MAX, &port);
    host->port = (uint16_t)port;
    return error;
}

/* Blanks out the comments. Those in the style of C may go on over several lines. */
static void drop_comments(char *line, bool *inside)
{
    for (; *line; line++) {
        if (!*inside && (*line == '#' || strncmp(line, "//", 2) == 0)) {
            *line = '\0';
            return;
        }
        bool turns = strncmp(line, *inside ? "*/" : "/*", 2) == 0;
        if (turns)
            *line++ = ' ';
        if (turns || *inside)
            *line = ' ';
        *inside = *inside != turns;
    }
}

/* Drops the blanks around "=" and a lone ":", and makes other blanks spaces. */
static void tidy_line(char *line)
{
    char *out = line;
    bool blank = false;
    bool joined = true;
    for (const char *in = line; *in; in++) {
        bool wide = strncmp(in, TEXT_NO_BREAK_SPACE, 2) == 0;
        if (wide || isspace((unsigned char)*in)) {
            in += wide;
            blank = true;
            continue;
        }
        bool joins = *in == '=' || *in == ':';
        if (blank && !joined && !joins)
            *out++ = ' ';
        joined = *in == '=' || (*in == ':' && (out == line || out[-1] != ':'));
        blank = false;
        *out++ = *in;
    }
    *out = '\0';
}

struct line_visitor {
    char *(*visit)(void *context, char *line);
    void *context;
    bool in_comment;
};

static char *visit_tidy(void *context, char *line)
{
    struct line_visitor *visitor = context;
    drop_comments(line, &visitor->in_comment);
    tidy_line(line);
    return *line ? visitor->visit(visitor->context, line) : NULL;
}

char *hosts_each_line(const char *path, const struct buffer *text,
                      char *(*visit)(void *context, char *line), void *context)
{
    struct line_visitor visitor = {visit, context, false};
    char *error = text_each_line(path, text, visit_tidy, &visitor);
    return error || !visitor.in_comment ? error : xasprintf("%s: a /* has no */", path);
}

static bool is_rank_line(const char *line)
{
    return strncasecmp(line, "rank ", 5) == 0 && isdigit((unsigned char)line[5]);
}

char *hosts_parse_rank(struct host_list *list, char *line, uint32_t *rank, const char **slots)
{
    if (!is_rank_line(line) || !strchr(line, '='))
        return complain(line, "is not like: rank 0=node1 slot=0-3");
    line += strlen("rank ");
    const char *number = strsep(&line, "=");
    if (!text_to_number(number, 0, MENTIONS_MAX - 1, rank))
        return complain(number, "is not a rank");

    struct host host = {.user = no_user};
    char *error = parse_address(strsep(&line, " "), &host);
    for (*slots = ""; line && !error;) {
        char *word = strsep(&line, " ");
        if (strncasecmp(word, "slot=", 5) == 0 || strncasecmp(word, "slots=", 6) == 0)
            *slots = strchr(word, '=') + 1;
        else
            error = parse_attribute(word, &host);
    }
    if (!error && strcmp(host.name, "+e") == 0)
        error = complain(host.name, "is not one host");
    host.slots = 1;
    return error ? error : add_named(list, host, host.name);
}

struct hostfile {
    struct host_list *list;
    struct host_list excluded;
};

static char *parse_line(void *context, char *line)
{
    struct hostfile *file = context;
    uint32_t rank = 0;
    const char *slots = NULL;
    if (is_rank_line(line))
        return hosts_parse_rank(file->list, line, &rank, &slots);

    struct host_list *list = *line == '^' ? &file->excluded : file->list;
    line += *line == '^';
    struct host host = {.user = no_user};
    char *error = parse_address(strsep(&line, " "), &host);
    bool after_colon = host.slots;
    while (line && !error)
        error = parse_attribute(strsep(&line, " "), &host);
    if (error)
        return error;
    if (!host.slots)
        host.slots = host.max_slots;
    if (host.max_slots && host.max_slots < host.slots && host.slots != NO_SLOTS)
        return xasprintf("max_slots=%u is below slots=%u", host.max_slots, host.slots);
    list->dialects |= after_colon ? DIALECT_HYDRA : host.slots ? DIALECT_OPEN_MPI : 0;
    return add_pattern(list, host, host.name);
}

static void exclude(struct host_list *list, const struct host_list *excluded)
{
    struct host_list kept = {.dialects = list->dialects, .has_relative = list->has_relative};
    for (size_t i = 0; i < list->mention_count; i++) {
        struct host host = *list->items[list->mentions[i].index];
        host.slots = list->mentions[i].slots;
        /* The host's limit is already the sum over its mentions. */
        host.max_slots = hosts_find(&kept, &host) ? 0 : host.max_slots;
        if (!hosts_find(excluded, &host))
            free(hosts_add(&kept, &host));
    }
    hosts_free(list);
    *list = kept;
}

char *hosts_parse_file(struct host_list *list, const char *path, const struct buffer *text)
{
    struct hostfile file = {.list = list};
    char *error = hosts_each_line(path, text, parse_line, &file);
    if (!error && file.excluded.count)
        exclude(list, &file.excluded);
    hosts_free(&file.excluded);
    return error || list->count ? error : xasprintf("the hostfile %s names no host", path);
}

char *hosts_read_file(struct host_list *list, const char *path)
{
    struct buffer text = {0};
    char *error = text_read_file("hostfile", path, &text);
    if (!error)
        error = hosts_parse_file(list, path, &text);
    buffer_free(&text);
    return error;
}

static bool is_own_address(const char *name)
{
    struct ifaddrs *interfaces = NULL;
    if (!(isdigit((unsigned char)*name) || strchr(name, ':')) || getifaddrs(&interfaces) < 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *one = interfaces; one && !found; one = one->ifa_next) {
        char text[NI_MAXHOST];
        found = one->ifa_addr &&
                getnameinfo(one->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                            NI_NUMERICHOST) == 0 &&
                strcasecmp(text, name) == 0;
    }
    freeifaddrs(interfaces);
    return found;
}

bool host_is_local(const struct host *host)
{
    if (*host->user || host->port)
        return false;
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own);
    size_t size = strlen(host->name);
    /* "head" is "head.site", but "head.elsewhere" is not "head". */
    bool own_name = strncasecmp(own, host->name, size) == 0 && (!own[size] || own[size] == '.');
    return own_name || strcasecmp(host->name, "localhost") == 0 || is_own_address(host->name);
}
