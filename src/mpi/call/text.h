/* Handing text to the user, cut to fit. */
#pragma once

#include <string.h>

/* room is at least 1, and counts the NUL. Returns the length written. */
static inline int text_give(const char *text, char *out, size_t room)
{
    size_t length = strnlen(text, room - 1);
    memcpy(out, text, length);
    out[length] = '\0';
    return (int)length;
}

/* For calls that take the room, which may be 0, and give back the room that all would need. */
static inline void text_give_sized(const char *text, char *out, int *room)
{
    if (*room > 0)
        text_give(text, out, *room);
    *room = (int)strlen(text) + 1;
}
