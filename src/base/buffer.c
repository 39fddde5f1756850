#include "base/buffer.h"

#include "base/alloc.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers travel as they lie in memory");

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->capacity - buffer->size < size) {
        buffer->capacity = max_size(max_size(64, 2 * buffer->capacity), buffer->size + size);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_append(buffer, text, strlen(text));
    free(text);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void put_u8(struct buffer *buffer, uint8_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void put_u16(struct buffer *buffer, uint16_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void put_u32(struct buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void put_u64(struct buffer *buffer, uint64_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void put_blob(struct buffer *buffer, const void *bytes, size_t size)
{
    put_u32(buffer, (uint32_t)size);
    buffer_append(buffer, bytes, size);
}

void put_string(struct buffer *buffer, const char *text)
{
    put_blob(buffer, text, strlen(text) + 1);
}

/* Consumes size bytes, and returns a reader of them: an empty, failed one if they are missing. */
struct reader get_part(struct reader *reader, size_t size)
{
    if (reader->failed || reader->size < size) {
        reader->failed = true;
        return (struct reader){.data = "", .failed = true};
    }
    struct reader part = reader_of(reader->data, size);
    reader->data += size;
    reader->size -= size;
    return part;
}

void get_bytes(struct reader *reader, size_t size, void *out)
{
    struct reader part = get_part(reader, size);
    if (part.failed)
        memset(out, 0, size);
    else
        memcpy(out, part.data, size);
}

uint8_t get_u8(struct reader *reader)
{
    uint8_t value;
    get_bytes(reader, sizeof value, &value);
    return value;
}

uint16_t get_u16(struct reader *reader)
{
    uint16_t value;
    get_bytes(reader, sizeof value, &value);
    return value;
}

uint32_t get_u32(struct reader *reader)
{
    uint32_t value;
    get_bytes(reader, sizeof value, &value);
    return value;
}

uint64_t get_u64(struct reader *reader)
{
    uint64_t value;
    get_bytes(reader, sizeof value, &value);
    return value;
}

struct reader get_blob(struct reader *reader)
{
    return get_part(reader, get_u32(reader));
}

const char *get_string(struct reader *reader)
{
    struct reader blob = get_blob(reader);
    if (blob.size == 0 || strnlen(blob.data, blob.size) != blob.size - 1) {
        reader->failed = true;
        return "";
    }
    return blob.data;
}

uint32_t get_count(struct reader *reader, size_t item_size)
{
    uint32_t count = get_u32(reader);
    if (count > reader->size / item_size)
        reader->failed = true;
    return reader->failed ? 0 : count;
}
