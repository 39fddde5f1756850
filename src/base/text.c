#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool text_is_one_of(const char *word, const char *choices)
{
    for (;;) {
        size_t size = strcspn(choices, "|");
        if (strncasecmp(word, choices, size) == 0 && !word[size])
            return true;
        if (!choices[size])
            return false;
        choices += size + 1;
    }
}

bool text_to_number(const char *text, uint32_t least, uint32_t most, uint32_t *number)
{
    char *end = NULL;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        return false;
    *number = (uint32_t)value;
    return true;
}
