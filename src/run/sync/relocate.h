/* Making what names one folder name another: arguments, variables, links, and the files in which
 * conda and venv write an environment's prefix. No I/O. */
#pragma once

#include "base/words.h"
#include "control/order.h"
#include "run/sync/manifest.h"

/* All are absolute, with no slash at the end. */
struct move {
    struct words from;
    const char *to;
};

/* Replaces each mention of the folder, or of a path below it. The caller frees the result. */
char *relocate_text(const struct move *move, const char *text);

/* The same in a job's folders, arguments and variables. */
void relocate_order(const struct move *move, struct order *order);

/* The same in a file's bytes, and it returns whether they had a mention. In a binary file, only
 * strings that are padded with NULs change, and the size never does. */
bool relocate_bytes(const struct move *move, enum relocation where, struct buffer *bytes);
