/* Reading one word, for the launcher and the library alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the word is one of "a|b|c", in either case. */
bool text_is_one_of(const char *word, const char *choices);

/* Accepts only a decimal number between the bounds. */
bool text_to_number(const char *text, uint32_t least, uint32_t most, uint32_t *number);
