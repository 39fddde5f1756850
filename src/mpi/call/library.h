/* Where the library is in its life, for any call to ask. Only init/ changes it. */
#pragma once

#include <stdbool.h>

enum world {
    WORLD_AWAITED,
    WORLD_OPEN,
    WORLD_FINALIZED,
};

struct library {
    _Atomic enum world world; /* any thread may ask at any time, without the lock */
    int thread_level;         /* the world's */
    int users;                /* the world, and each session */
    bool has_opened;          /* so the settings have been read */
};

extern struct library library;

bool library_is_open(void);

/* Says why MPI_COMM_WORLD does not exist. */
const char *library_absence(void);

/* The host as the user named it; before the first opening, as it names itself. */
const char *library_host(void);

/* The name of a thread level, such as "MPI_THREAD_SINGLE"; and the reverse, or MPI_UNDEFINED. */
const char *thread_level_name(int level);
int thread_level_named(const char *name);
