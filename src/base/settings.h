/* The table of SKIFF_* variables that tune the library. mpirun's options set them for its ranks. */
#pragma once

#include "base/buffer.h"

enum setting {
    SETTING_BTL,
    SETTING_PROGRESS,
    SETTING_PROFILE,
    SETTING_CROWDED,
    SETTING_UNEXPECTED_MAX,
    SETTING_TCP_INCLUDE,
    SETTING_TCP_EXCLUDE,
    SETTING_TCP_PORTS,
    SETTING_TCP_RENO,
    SETTING_VERBS_DEVICE,
    SETTING_VERBS_LEVEL,
    SETTING_VERBS_PKEY,
    SETTING_VERBS_TRAFFIC_CLASS,
    SETTING_VERBS_TIMEOUT,
    SETTING_VERBS_RETRIES,
    SETTING_VERBS_RING,
    SETTING_VERBS_CACHE,
    SETTING_VERBS_RELAXED,
    SETTING_VERBS_LIBRARY,
    SETTING_MPIRUN,
    SETTING_ERRHANDLER,
    SETTING_NAMES,
    SETTING_COUNT,
};

struct setting_entry {
    const char *variable;
    const char *form;
    const char *meaning;
};

extern const struct setting_entry settings[SETTING_COUNT];

/* Returns the variable's value, or NULL if it is unset or empty. */
const char *setting_get(enum setting setting);

/* Puts a copy of the value in the variable's place, for this process alone. */
void setting_override(enum setting setting, const char *value);

/* Returns an on|off setting, or the default if it is neither. */
bool setting_is_on(enum setting setting, bool by_default);

/* Returns NULL if the value is of the setting's form, or else what is wrong, for the caller to
 * free.
 */
char *setting_check(enum setting setting, const char *value);

/* The parsers that mpirun and the library share, so that a bad value fails before any launch.
 * Each returns false if the text is not of the setting's form. */

enum transport {
    TRANSPORT_SHM,
    TRANSPORT_VERBS,
    TRANSPORT_TCP,
    TRANSPORT_COUNT,
};

extern const char *const transport_names[TRANSPORT_COUNT];

/* Gives one bit per allowed transport. Open MPI's names (self, vader, sm, openib) and its leading
 * ^ are understood. NULL allows all. */
bool setting_parse_btl(const char *text, unsigned *allowed);

/* FIRST-LAST, FIRST:LAST or one port. */
bool setting_parse_ports(const char *text, uint16_t *first, uint16_t *last);

/* A number of bytes, perhaps with K, M, G or T for a power of 1,024; or a percentage of whole. */
bool setting_parse_size(const char *text, uint64_t whole, uint64_t *size);
