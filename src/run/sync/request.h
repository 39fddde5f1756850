/* Which folder is mirrored and how, as home tells each host. */
#pragma once

#include "base/words.h"

struct sync_request {
    struct words paths; /* the folder's real path, then any other by which the user knows it */
    struct words excludes;
    char *head;  /* the name of its host */
    char *store; /* where hosts keep copies, or empty for their default */
    char *probe; /* a new file in the folder. A host that sees it needs no copy */
    bool clear;  /* copies are to be removed, not filled */
};

void put_sync_request(struct buffer *out, const struct sync_request *request);

/* The request owns what it points to. It sets in->failed if that is malformed. */
void get_sync_request(struct reader *in, struct sync_request *request);
