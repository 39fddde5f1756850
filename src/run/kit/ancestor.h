/* The rule for the folders above a private one, taken from the root down. Whoever can rename one of
 * them can put their own in its place. */
#pragma once

#include <sys/stat.h>

enum {
    OTHERS_WRITE = S_IWGRP | S_IWOTH,
    OTHERS_ENTER = S_IXGRP | S_IXOTH,
};

enum ancestor {
    ANCESTOR_UNSAFE,
    ANCESTOR_SAFE,   /* so the next one down decides */
    ANCESTOR_CLOSED, /* others cannot enter, as with a private home, so modes below give nothing */
};

static inline enum ancestor ancestor_judge(mode_t mode, uid_t owner, uid_t user)
{
    if (!S_ISDIR(mode) || (owner != 0 && owner != user))
        return ANCESTOR_UNSAFE;
    if (mode & OTHERS_WRITE && !(mode & S_ISVTX))
        return ANCESTOR_UNSAFE;
    return mode & OTHERS_ENTER ? ANCESTOR_SAFE : ANCESTOR_CLOSED;
}
