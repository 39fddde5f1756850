/* Judges a cache on another host. A shell cannot see modes, so it sends what "ls -ldn" says of a
 * folder that it knows to be the user's, of each folder from the root down to BASE/BUILD_ID, and of
 * the binary there, if there is one. */
#pragma once

#include "base/buffer.h"

enum listing_verdict {
    LISTING_UNSAFE,
    LISTING_VACANT, /* safe, but with no whole copy */
    LISTING_WHOLE,
};

/* Adds a line to a listing, which starts empty. One that is not a row of ls is passed over. */
void listing_add(struct buffer *listing, const char *line);

/* The folders counted are those from the root down. */
enum listing_verdict listing_judge(const struct buffer *listing, size_t folder_count,
                                   uint64_t binary_size);
