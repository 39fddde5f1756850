#include "base/buffer.h"
#include "base/message.h"
#include "lib/tap.h"

#include <errno.h>

enum {
    ROUNDS = 300,
    FIELDS = 12,
    TEXT_MAX = 200
};

enum kind {
    KIND_U8,
    KIND_U16,
    KIND_U32,
    KIND_U64,
    KIND_BLOB,
    KIND_STRING,
    KIND_COUNT
};

struct field {
    enum kind kind;
    uint64_t number;
    char text[TEXT_MAX];
};

static struct field put_random_field(struct buffer *out)
{
    struct field field = {.kind = (enum kind)tap_random(KIND_COUNT),
                          .number = tap_random(UINT64_MAX)};
    for (size_t size = tap_random(TEXT_MAX), i = 0; i < size; i++)
        field.text[i] = (char)(1 + tap_random(UINT8_MAX));
    if (field.kind == KIND_U8)
        put_u8(out, (uint8_t)field.number);
    else if (field.kind == KIND_U16)
        put_u16(out, (uint16_t)field.number);
    else if (field.kind == KIND_U32)
        put_u32(out, (uint32_t)field.number);
    else if (field.kind == KIND_U64)
        put_u64(out, field.number);
    else if (field.kind == KIND_BLOB)
        put_blob(out, field.text, strlen(field.text));
    else
        put_string(out, field.text);
    return field;
}

static bool comes_next(struct reader *in, const struct field *field)
{
    if (field->kind == KIND_U8)
        return get_u8(in) == (uint8_t)field->number;
    if (field->kind == KIND_U16)
        return get_u16(in) == (uint16_t)field->number;
    if (field->kind == KIND_U32)
        return get_u32(in) == (uint32_t)field->number;
    if (field->kind == KIND_U64)
        return get_u64(in) == field->number;
    if (field->kind == KIND_STRING)
        return strcmp(get_string(in), field->text) == 0;
    struct reader blob = get_blob(in);
    return blob.size == strlen(field->text) && memcmp(blob.data, field->text, blob.size) == 0;
}

static void fields_come_back_whole_and_any_cut_is_noticed(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer out = {0};
        struct field fields[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            fields[i] = put_random_field(&out);

        struct reader whole = reader_of(out.data, out.size);
        struct reader cut = reader_of(out.data, tap_random(out.size));
        for (int i = 0; i < FIELDS; i++) {
            CHECK(comes_next(&whole, &fields[i]));
            CHECK(comes_next(&cut, &fields[i]) || cut.failed);
        }
        CHECK(!whole.failed && whole.size == 0);
        CHECK(cut.failed);
        buffer_free(&out);
    }
}

static void the_encoding_never_changes(void)
{
    static const char expected[] = "\x0d\0\0\0\x07"
                                   "\x02\x01"
                                   "\x06\x05\x04\x03"
                                   "\x03\0\0\0hi";
    struct buffer out = {0};
    size_t start = message_begin(&out, 7);
    put_u16(&out, 0x0102);
    put_u32(&out, 0x03040506);
    put_string(&out, "hi");
    message_end(&out, start);
    CHECK(out.size == sizeof expected && memcmp(out.data, expected, out.size) == 0);
    buffer_free(&out);
}

static bool is_string(const char *bytes, size_t size)
{
    struct buffer out = {0};
    put_blob(&out, bytes, size);
    struct reader in = reader_of(out.data, out.size);
    get_string(&in);
    buffer_free(&out);
    return !in.failed;
}

static void a_string_has_one_NUL_and_at_its_end(void)
{
    CHECK(is_string("ab", 3));
    CHECK(is_string("", 1));
    CHECK(!is_string("ab", 2));
    CHECK(!is_string("a\0b", 4));
    CHECK(!is_string("", 0));
}

static void a_count_cannot_exceed_what_follows(void)
{
    static const uint32_t three_items[] = {3, 0, 0, 0};
    struct reader in = reader_of(three_items, sizeof three_items);
    CHECK_EQUAL(get_count(&in, sizeof(uint32_t)), 3);
    in = reader_of(three_items, sizeof three_items - 1);
    CHECK_EQUAL(get_count(&in, sizeof(uint32_t)), 0);
    CHECK(in.failed);
}

static void text_grows_at_the_back_and_goes_from_the_front(void)
{
    struct buffer buffer = {0};
    CHECK_TEXT(buffer_text(&buffer), "");
    buffer_printf(&buffer, "%1000s", "a");
    buffer_printf(&buffer, "%d", 42);
    buffer_drop_front(&buffer, 999);
    CHECK_TEXT(buffer_text(&buffer), "a42");
    buffer_free(&buffer);
}

static void messages_survive_any_division_and_are_never_overread(void)
{
    struct buffer stream = {0};
    size_t sizes[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        size_t start = message_begin(&stream, (uint8_t)i);
        sizes[i] = tap_random(2) ? tap_random(TEXT_MAX) : 0;
        for (size_t at = 0; at < sizes[i]; at++)
            put_u8(&stream, (uint8_t)(i + at));
        message_end(&stream, start);
    }

    const char *next = stream.data;
    for (int i = 0; i < ROUNDS; i++) {
        struct message message;
        size_t have = 0;
        while (message_parse(next, have, TEXT_MAX, &message) == 0)
            have += 1 + tap_random(message_missing(next, have));
        CHECK_EQUAL(have, MESSAGE_HEADER_SIZE + sizes[i]);
        CHECK_EQUAL(message.type, (uint8_t)i);
        CHECK_EQUAL(message.body.size, sizes[i]);
        for (size_t at = 0; at < sizes[i]; at++)
            CHECK_EQUAL(get_u8(&message.body), (uint8_t)(i + at));
        next += have;
    }
    buffer_free(&stream);
}

static void a_message_too_large_is_refused_by_its_header(void)
{
    struct message message;
    CHECK_EQUAL(message_parse("\x65\0\0\0\x01", MESSAGE_HEADER_SIZE, 100, &message), -EMSGSIZE);
    CHECK_EQUAL(message_parse("\x64\0\0\0\x01", MESSAGE_HEADER_SIZE, 100, &message), 0);
}

int main(void)
{
    TEST(fields_come_back_whole_and_any_cut_is_noticed);
    TEST(the_encoding_never_changes);
    TEST(a_string_has_one_NUL_and_at_its_end);
    TEST(a_count_cannot_exceed_what_follows);
    TEST(text_grows_at_the_back_and_goes_from_the_front);
    TEST(messages_survive_any_division_and_are_never_overread);
    TEST(a_message_too_large_is_refused_by_its_header);
    return tap_done();
}
