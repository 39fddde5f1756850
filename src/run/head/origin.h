/* Where a piece of output comes from, and the patterns that put that into words. */
#pragma once

#include "control/tree.h"

struct origin {
    uint32_t node;
    struct name name;
    enum stream stream;
    uint32_t pid;
    uint32_t job_number;
    uint32_t job_size;
    bool alone; /* the run has no other rank */
};

/* Appends a pattern of plan/output_options.h, with its fields filled in. */
void origin_expand(struct buffer *out, const char *pattern, const struct origin *origin);
