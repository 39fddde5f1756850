/* Reading a folder: what it holds, and what is in a file. No symbolic link is ever followed. */
#pragma once

#include "base/words.h"
#include "run/sync/manifest.h"

#include <sys/stat.h>

/* How the name starts of a file that mpirun has in the folder for a moment. No scan lists one. */
#define DRAFT_PREFIX ".skiff-draft-"

enum {
    DIGEST_SIZE = 16
};

struct scan {
    int folder;
    const char *name; /* for errors */
    const struct words *excludes;
    /* At home, what is excluded is passed over, and hard links are told from files. In a copy it is
     * only marked, and what a rank has made unreadable is made readable. */
    bool at_home;
    bool (*is_stopped)(void); /* it may be NULL */
};

/* Fills an empty manifest with the files, folders and links. Returns NULL, or an error to free. */
char *scan_folder(const struct scan *scan, struct manifest *manifest);

/* Whether a pattern of --sync-exclude names this path. */
bool scan_excludes(const char *pattern, const char *path, bool is_folder);

uint64_t scan_stamp(const struct stat *status);

/* These return a descriptor or 0, or else a negative errno. */

/* Opens a regular file. Anything else, such as a pipe that has taken its place, is -ENOENT. */
int scan_open(int folder, const char *path);

/* Appends the first bytes of a file, or all if it has no more than that. */
int scan_load(int file, size_t most, struct buffer *bytes);

int scan_digest(int file, uint8_t digest[DIGEST_SIZE]);
