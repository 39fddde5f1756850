/* A growing run of bytes, and the encoding that all of Skiff's messages use: little-endian
 * integers, blobs that follow their 32-bit size, and strings that are blobs ending in NUL. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* A zeroed buffer is empty. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* Frees the bytes and leaves the buffer empty. */
void buffer_free(struct buffer *buffer);

/* Returns room for that many more bytes. The caller adds what it used to buffer->size. */
char *buffer_reserve(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_drop_front(struct buffer *buffer, size_t size);

/* Returns the bytes as a C string, which lasts until the buffer next changes. */
char *buffer_text(struct buffer *buffer);

void put_u8(struct buffer *buffer, uint8_t value);
void put_u16(struct buffer *buffer, uint16_t value);
void put_u32(struct buffer *buffer, uint32_t value);
void put_u64(struct buffer *buffer, uint64_t value);
void put_blob(struct buffer *buffer, const void *bytes, size_t size);
void put_string(struct buffer *buffer, const char *text);

/* Decodes bytes that it does not own. Reading past the end sets failed and yields zeros or empty
 * values, so a decoder reads all its fields and checks once. */
struct reader {
    const char *data;
    size_t size;
    bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
    return (struct reader){.data = bytes, .size = size};
}

uint8_t get_u8(struct reader *reader);
uint16_t get_u16(struct reader *reader);
uint32_t get_u32(struct reader *reader);
uint64_t get_u64(struct reader *reader);
void get_bytes(struct reader *reader, size_t size, void *out);

/* These three point into the reader's bytes. */
struct reader get_part(struct reader *reader, size_t size);
struct reader get_blob(struct reader *reader);
const char *get_string(struct reader *reader);

/* Reads a 32-bit count of items, each of item_size bytes or more, and fails if so many cannot
 * follow. That makes the count safe to allocate by. */
uint32_t get_count(struct reader *reader, size_t item_size);
