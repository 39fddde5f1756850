/* Files that travel down the tree. A daemon asks its parent for one chunk at a time, and the parent
 * answers from its own copy, which it may still be fetching. So a file crosses each link once,
 * flows through all levels together, and goes only towards nodes that lack it. */
#pragma once

#include "control/tree.h"

/* Describes a regular file. The fingerprint covers its size and both its ends, where a linker puts
 * the build id. Returns 0 or a negative errno. */
int files_label(const char *path, struct file_label *label);

/* In the head: the same, and daemons may fetch it from now on. */
int files_offer(const char *path, struct file_label *label);

struct files_listener {
    /* Where copies go. It gives NULL and a reason to free if there is no such place. */
    const char *(*folder)(char **why);
    void (*begun)(const char *path);    /* a file or a folder is about to be made there */
    void (*finished)(const char *path); /* a file is whole */
    void (*changed)(void);              /* one has arrived, or failed to */
};

/* In a daemon. The listener must last. */
void files_init(const struct files_listener *listener);

/* Returns the path of this node's copy. Otherwise returns NULL, with *error NULL if the file is now
 * on its way. Both strings last. */
const char *files_want(const struct file_label *label, const char **error);

/* The bodies of LINK_FETCH and LINK_CHUNK. */
void files_serve(uint32_t child, struct reader *request);
void files_receive(struct reader *chunk);
