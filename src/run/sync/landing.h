/* Putting one result into the folder at home. This is the only code that writes there on a host's
 * word. It follows no symbolic link and never writes into a file that exists, so nothing outside
 * the folder can change. A result is a *draft*, under a hidden name, until it is whole.
 *
 * Where its name is taken, a result or a folder on its way is *set aside* as NAME.HOST, or failing
 * that NAME.HOST.2 and so on.
 *
 * Functions that return an int return 0 or a negative errno. */
#pragma once

#include "run/sync/scan.h"

/* What a result may do with its own name. */
enum claim_on_name {
    NAME_IF_UNCHANGED, /* take it if it is free, or still the file that the host was sent */
    NAME_IF_FREE,
    NAME_NEVER,
};

struct landing {
    const struct entry *entry;
    const uint8_t *digest;
    const char *host;
    enum claim_on_name claim;

    /* The outcome. */
    char *path;      /* where it is, for landing_close to free */
    bool is_aside;   /* that is not its own path */
    bool is_new;     /* home did not have it already */
    uint64_t origin; /* its stamp there, or 0 if it is aside */

    int parent;
    int file;
    char draft[sizeof DRAFT_PREFIX + 16];
};

/* Gives a name that no other draft has. */
void landing_name_draft(char draft[sizeof DRAFT_PREFIX + 16]);

/* Fill in the first four fields, and zero the rest. Whatever the result, it must be closed. */
int landing_open(struct landing *landing, int folder);

/* For a file. */
int landing_write(struct landing *landing, struct reader bytes);

/* Gives it its name. A folder is left open to its owner, for what is to go in it. */
int landing_commit(struct landing *landing);

/* Removes the draft, if it is still one. */
void landing_close(struct landing *landing);

/* Gives its mode to a folder that has landed at this path. */
void landing_set_mode(int folder, const char *path, mode_t mode);
