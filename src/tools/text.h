/* What the ping-pong and the link check share in reading options and writing reports. */
#pragma once

#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KEEP_GOING = -1, /* what an option reader returns in place of an exit status */
    STATUS_USAGE = 2,
    WORD_MAX = 64,
    DESCRIPTION_MAX = 256,
    USUAL_COLUMNS = 80,
};

#define SET_TEXT(array, ...) set_text(array, sizeof(array), __VA_ARGS__)

/* Cuts what does not fit. */
__attribute__((format(printf, 3, 4))) static inline void set_text(char *text, size_t room,
                                                                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, room, format, arguments);
    va_end(arguments);
}

/* Options take one dash or two, as mpirun's do. Returns what follows the name, or NULL. */
static inline const char *after_option(const char *argument, const char *name)
{
    size_t dashes = strspn(argument, "-");
    if (dashes < 1 || dashes > 2 || strncmp(argument + dashes, name, strlen(name)) != 0)
        return NULL;
    return argument + dashes + strlen(name);
}

static inline bool is_flag(const char *argument, const char *name)
{
    const char *rest = after_option(argument, name);
    return rest && !*rest;
}

/* Returns the value of "--name=VALUE", or of "--name VALUE" while stepping past it, or else NULL.
 */
static inline const char *option_value(char ***arguments, const char *name)
{
    const char *rest = after_option(**arguments, name);
    if (!rest || (*rest && *rest != '='))
        return NULL;
    if (*rest)
        return rest + 1;
    return (*arguments)[1] ? *++*arguments : "";
}

struct command {
    const char *name;
    const char *help;
    /* Reads the option at *arguments. Returns NULL, or the rest of a complaint that names it. */
    const char *(*read_option)(char ***arguments, void *options);
};

static inline int read_options(const struct command *command, char **argv, bool speaks,
                               void *options)
{
    for (char **at = argv + 1; *at; at++) {
        const char *option = *at;
        if (is_flag(option, "help") || is_flag(option, "h"))
            return speaks && fputs(command->help, stdout) == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
        const char *complaint = command->read_option(&at, options);
        if (complaint && speaks)
            fprintf(stderr, "%s: %s %s\n", command->name, option, complaint);
        if (complaint)
            return STATUS_USAGE;
    }
    return KEEP_GOING;
}

struct unit {
    const char *suffix;
    double factor;
};

/* Reads a number with one of the suffixes, which end with a NULL one, and checks its range. */
static inline bool read_quantity(const char *text, const struct unit *units, double least,
                                 double most, double *value)
{
    char *end = NULL;
    double number = strtod(text, &end);
    for (; end != text && units->suffix; units++) {
        if (strcmp(end, units->suffix) == 0) {
            *value = number * units->factor;
            return *value >= least && *value <= most;
        }
    }
    return false;
}

static const struct unit plain_units[] = {{"", 1}, {NULL, 0}};
static const struct unit time_units[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                         {"m", 60}, {"h", 3600},  {NULL, 0}};

static inline void print_json_string(const char *text)
{
    putchar('"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    }
    putchar('"');
}

/* Prints the words of a link after its first as members of an object. */
static inline void print_json_link(const char *link)
{
    char words[DESCRIPTION_MAX];
    snprintf(words, sizeof words, "%s", link);
    const char *separator = "";
    char *rest = NULL;
    putchar('{');
    for (char *key = strtok_r(words, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(key, '=');
        if (!value)
            continue;
        *value++ = '\0';
        fputs(separator, stdout);
        print_json_string(key);
        fputs(": ", stdout);
        if (!strcmp(key, "port") || !strcmp(key, "gbps") || !strcmp(key, "mtu") ||
            !strcmp(key, "rails") || !strcmp(key, "memlock_kib"))
            printf("%.10g", strtod(value, NULL));
        else
            print_json_string(value);
        separator = ", ";
    }
    putchar('}');
}

/* Returns 0 unless the output is a terminal. A rank's own is not, so Skiff passes the width on. */
static inline int terminal_columns(void)
{
    const char *stated = getenv("SKIFF_COLUMNS");
    long columns = stated ? strtol(stated, NULL, 10) : 0;
    if (columns > 0)
        return (int)columns;
    return stated || isatty(STDOUT_FILENO) ? USUAL_COLUMNS : 0;
}

/* Writes the CPUs that this process may use, as "0-3,8". */
static inline void describe_cpus(char text[DESCRIPTION_MAX])
{
    enum {
        RANGE_MAX = 16
    };
    cpu_set_t set;
    CPU_ZERO(&set);
    sched_getaffinity(0, sizeof set, &set);
    int size = 0;
    *text = '\0';
    for (int first = 0; first < CPU_SETSIZE && size < DESCRIPTION_MAX - RANGE_MAX; first++) {
        if (!CPU_ISSET(first, &set))
            continue;
        int last = first;
        while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, &set))
            last++;
        size += snprintf(text + size, RANGE_MAX, "%s%d", size ? "," : "", first);
        if (last > first)
            size += snprintf(text + size, RANGE_MAX, "-%d", last);
        first = last;
    }
}

/* Writes what carries messages to a rank of the world, as "TRANSPORT key=value...". Only Skiff
 * says, and only once the two have talked. */
static inline void describe_link(int peer, char text[DESCRIPTION_MAX])
{
    char key[32];
    snprintf(key, sizeof key, "skiff_link_%d", peer);
    MPI_Info info = MPI_INFO_NULL;
    int found = 0;
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_get(info, key, DESCRIPTION_MAX - 1, text, &found);
    MPI_Info_free(&info);
    if (!found)
        snprintf(text, DESCRIPTION_MAX, "unknown");
}

/* Gives the value of one of a link's words, which is empty if it has none. */
static inline void link_value(const char *link, const char *key, char value[DESCRIPTION_MAX])
{
    char start[WORD_MAX];
    SET_TEXT(start, " %s=", key);
    const char *found = strstr(link, start);
    found = found ? found + strlen(start) : "";
    set_text(value, DESCRIPTION_MAX, "%.*s", (int)strcspn(found, " "), found);
}

static inline double link_number(const char *link, const char *key)
{
    char value[DESCRIPTION_MAX];
    link_value(link, key, value);
    return strtod(value, NULL);
}

/* Writes the first line of the MPI library's account of itself. */
static inline void describe_library(char text[DESCRIPTION_MAX])
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int size = 0;
    MPI_Get_library_version(version, &size);
    snprintf(text, DESCRIPTION_MAX, "%.*s", (int)strcspn(version, ",\n"), version);
}
