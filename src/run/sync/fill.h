/* A host's side of the way out. */
#pragma once

#include "run/sync/copy.h"

/* In the clerk: makes a surveyed copy like the list that home now sends. Its only results are
 * excluded ones, which stay. Returns NULL, or an error to free. */
char *fill_copy(struct copy *copy);
