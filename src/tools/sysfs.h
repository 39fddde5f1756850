/* What the ping-pong and the link check both read from sysfs. */
#pragma once

#include "text.h"

#include <limits.h>

/* Gives a file's first line, which is empty if there is no such file. */
static inline void read_word(const char *folder, const char *name, char word[WORD_MAX])
{
    char path[PATH_MAX];
    SET_TEXT(path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(word, WORD_MAX, file))
        *word = '\0';
    word[strcspn(word, "\n")] = '\0';
    if (file)
        fclose(file);
}

static inline double read_number(const char *folder, const char *name)
{
    char word[WORD_MAX];
    read_word(folder, name, word);
    return strtod(word, NULL);
}

static inline double interface_gbps(const char *name)
{
    char folder[DESCRIPTION_MAX];
    SET_TEXT(folder, "/sys/class/net/%s", name);
    double megabits = read_number(folder, "speed");
    return megabits > 0 ? megabits / 1e3 : 0;
}

/* The rate of one rail of the link that describe_link spoke of, or 0 if it has none. */
static inline double link_gbps(const char *link)
{
    char interface[DESCRIPTION_MAX];
    link_value(link, "interface", interface);
    return *interface ? interface_gbps(interface) : link_number(link, "gbps");
}
