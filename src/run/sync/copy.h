/* A copy as it lies on a host, in a *berth* of its own:
 *
 *     STORE/NAME-HASH/HOST.N/lock        held by the job that uses it, and holds its state
 *     STORE/NAME-HASH/HOST.N/manifest    the copy as it was when home had all that it held
 *     STORE/NAME-HASH/HOST.N/copy/
 *
 * NAME is the folder's, and HASH is of its path and its host. Hosts that share a file system have a
 * berth each, as have jobs that run at once, so nobody's results are written over.
 *
 * Functions that return a string return NULL, or an error to free. */
#pragma once

#include "run/sync/relocate.h"
#include "run/sync/request.h"

enum copy_state {
    COPY_IDLE,    /* its results went home. Something else may have written there since */
    COPY_FILLING, /* it holds no results but those that its manifest marks */
    COPY_RUNNING,
};

struct copy {
    const struct sync_request *request;
    char *berth;
    char *path;
    int lock;
    int folder;
    enum copy_state state;
    struct move inward; /* from home's paths to its own, and back */
    struct move outward;
    struct manifest manifest; /* what it holds, once it has been surveyed */
};

/* Gives STORE/NAME-HASH, and the numbers of this host's berths there: all are below the limit. */
char *copy_find_berths(const struct sync_request *request, char **berths, uint32_t *limit);

/* Takes a berth, and makes it if it is asked to. The copy is NULL if there is no such berth, or if
 * it is busy: another job has it, or a later release. */
char *copy_open(const struct sync_request *request, const char *berths, uint32_t number, bool make,
                struct copy **opened, bool *busy);
void copy_close(struct copy *copy);

/* Deletes the berth, and closes the copy. */
char *copy_remove(struct copy *copy);

char *copy_set_state(struct copy *copy, enum copy_state state);

/* Lists what the copy holds now. */
char *copy_scan(const struct copy *copy, struct manifest *found);

/* Brings the manifest up to date with the files, and marks the results among them. */
char *copy_survey(struct copy *copy);
char *copy_save(struct copy *copy);

/* Deletes a file, or a folder with all that it holds. Returns 0 or a negative errno. */
int copy_delete(int parent, const char *path);
