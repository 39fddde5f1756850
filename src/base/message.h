/* Framing for control messages on a byte stream: a 32-bit size of the body, a type byte, and the
 * body. A reader ignores unknown types and bytes after the fields it knows, so both can be added.
 */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

enum {
    MESSAGE_HEADER_SIZE = 5,
    MESSAGE_BODY_MAX = 64 << 20,
};

struct message {
    uint8_t type;
    struct reader body;
};

/* Starts a message at the end of out. Append its body, then give the result to message_end. */
size_t message_begin(struct buffer *out, uint8_t type);
void message_end(struct buffer *out, size_t start);

/* Finds the first message in bytes, into which its body then points. Returns the bytes that it
 * takes up, 0 if it has not all arrived, or -EMSGSIZE if its body is larger than body_max. */
ssize_t message_parse(const void *bytes, size_t size, size_t body_max, struct message *message);

/* Returns how many more bytes certainly belong to the first message, for a reader that must not
 * take what follows it. */
size_t message_missing(const void *bytes, size_t size);
