#include "base/message.h"

#include <errno.h>
#include <string.h>

size_t message_begin(struct buffer *out, uint8_t type)
{
    size_t start = out->size;
    put_u32(out, 0);
    put_u8(out, type);
    return start;
}

void message_end(struct buffer *out, size_t start)
{
    uint32_t size = (uint32_t)(out->size - start - MESSAGE_HEADER_SIZE);
    memcpy(out->data + start, &size, sizeof size);
}

ssize_t message_parse(const void *bytes, size_t size, size_t body_max, struct message *message)
{
    struct reader reader = reader_of(bytes, size);
    size_t body_size = get_u32(&reader);
    message->type = get_u8(&reader);
    if (body_size > body_max)
        return -EMSGSIZE;
    if (reader.failed || reader.size < body_size)
        return 0;
    message->body = reader_of(reader.data, body_size);
    return (ssize_t)(MESSAGE_HEADER_SIZE + body_size);
}

size_t message_missing(const void *bytes, size_t size)
{
    struct reader reader = reader_of(bytes, size);
    size_t whole = MESSAGE_HEADER_SIZE + (size_t)get_u32(&reader);
    return whole - min_size(whole, size);
}
