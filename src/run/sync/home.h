/* The head's end of --sync, as its loop sees it. */
#pragma once

#include "base/words.h"

struct home_listener {
    /* The path is the folder's there. It is empty if copies are being cleared. */
    void (*ready)(uint32_t node, const char *path);
    void (*failed)(uint32_t node, const char *reason);
    void (*say)(const char *line);
    void (*status)(const char *line); /* it is empty when nothing is under way */
    void (*done)(bool all_is_home);
};

struct home_settings {
    const char *folder;
    const struct words *excludes;
    bool clear;
};

/* Opens the folder. The arguments must last. These two return NULL, or an error to free. */
char *home_init(const struct home_settings *settings, const struct home_listener *listener);

/* Starts the clerk. All that follows home_paths needs one. */
char *home_start(void);

/* The folder's real path, and then any other by which the user knows it. */
const struct words *home_paths(void);

/* Names a node that needs the folder. Once all are named, home_begin serves them together. */
void home_want(uint32_t node, const char *name);
void home_begin(void);

/* The body of HEAD_SYNC. */
void home_receive(uint32_t node, struct reader *body);

/* A node will not answer again. */
void home_lose(uint32_t node, const char *reason);

/* Stops sending, brings the results home, and calls done. The second makes that soon. */
void home_finish(void);
void home_abandon(void);
