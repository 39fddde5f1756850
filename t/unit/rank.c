/* The messages between a rank and its daemon. A statically linked rank of this release will read
 * and write these very bytes under every later daemon. */
#include "control/rank.h"
#include "base/alloc.h"
#include "lib/tap.h"

enum {
    MUTATIONS = 3000
};

/* Each decodes a body and, if that succeeds, encodes it again. */

static bool copy_welcome(struct reader in, struct buffer *out)
{
    struct welcome welcome;
    bool valid = get_welcome(&in, &welcome);
    if (valid)
        put_welcome(out, &welcome);
    welcome_free(&welcome);
    return valid;
}

static bool copy_request(struct reader in, struct buffer *out)
{
    struct spawn_request request;
    bool valid = get_spawn_request(&in, &request);
    if (valid)
        put_spawn_request(out, &request);
    spawn_request_free(&request);
    return valid;
}

static bool copy_result(struct reader in, struct buffer *out)
{
    struct spawn_result result;
    bool valid = get_spawn_result(&in, &result);
    if (valid)
        put_spawn_result(out, &result);
    spawn_result_free(&result);
    return valid;
}

typedef bool copier(struct reader in, struct buffer *out);

static bool same_bytes(const struct buffer *buffer, const void *bytes, size_t size)
{
    return buffer->size == size && memcmp(buffer->data, bytes, size) == 0;
}

/* A damaged body is refused, or else means something that can be said again. */
static void check_mutations(copier *copy, const char *bytes, size_t size)
{
    for (int round = 0; round < MUTATIONS; round++) {
        char *damaged = xmemdup(bytes, size);
        damaged[tap_random(size)] = (char)tap_random(UINT8_MAX + 1);
        struct buffer once = {0};
        struct buffer twice = {0};
        if (copy(reader_of(damaged, size), &once))
            CHECK(copy(reader_of(once.data, once.size), &twice) &&
                  same_bytes(&twice, once.data, once.size));
        buffer_free(&once);
        buffer_free(&twice);
        free(damaged);
    }
}

/* It frees what was encoded. */
static void check_format(struct buffer *encoded, copier *copy, const char *bytes, size_t size)
{
    CHECK(same_bytes(encoded, bytes, size));
    struct buffer again = {0};
    for (size_t cut = 0; cut < size; cut++)
        CHECK(!copy(reader_of(bytes, cut), &again));
    put_string(encoded, "a field of a later release");
    CHECK(copy(reader_of(encoded->data, encoded->size), &again) && same_bytes(&again, bytes, size));
    buffer_free(&again);
    buffer_free(encoded);
    check_mutations(copy, bytes, size);
}

static void a_welcome_keeps_its_format(void)
{
    static const char bytes[] = "\5\0\0\0\1\0\0\0\7\0\0\0"
                                "sixteen-byte-key\1"
                                "\3\0\0\0n1\0\1\0\0\0\0"
                                "\2\0\0\0\0\0\0\0\2\0\0\0\4\0\0\0\3\0\0\0";
    struct welcome welcome = {.size = 5,
                              .appnum = 1,
                              .universe_size = 7,
                              .crowded = true,
                              .host = "n1",
                              .parent_port = "",
                              .run_count = 2,
                              .runs = (struct node_run[]){{0, 2}, {4, 3}}};
    memcpy(welcome.key, "sixteen-byte-key", sizeof welcome.key);
    struct buffer out = {0};
    put_welcome(&out, &welcome);
    check_format(&out, copy_welcome, bytes, sizeof bytes - 1);

    welcome.size++;
    put_welcome(&out, &welcome);
    struct buffer again = {0};
    CHECK(!copy_welcome(reader_of(out.data, out.size), &again));
    buffer_free(&out);
}

static void a_spawn_request_keeps_its_format(void)
{
    static const char bytes[] = "\6\0\0\0\2\0\0\0p\0\2\0\0\0/\0\1\1\0\0\0"
                                "\3\0\0\0\1\0\0\0\2\0\0\0w\0"
                                "\2\0\0\0\2\0\0\0k\0\2\0\0\0v\0";
    struct spawn_program program = {3, 1, (const char *[]){"w"}, 2, (const char *[]){"k", "v"}};
    struct spawn_request request = {.id = 6,
                                    .port = "p",
                                    .folder = "/",
                                    .tolerate = true,
                                    .program_count = 1,
                                    .programs = &program};
    struct buffer out = {0};
    put_spawn_request(&out, &request);
    check_format(&out, copy_request, bytes, sizeof bytes - 1);

    program.info_count = 1;
    put_spawn_request(&out, &request);
    struct buffer again = {0};
    CHECK(!copy_request(reader_of(out.data, out.size), &again));
    buffer_free(&out);
}

static void a_spawn_result_keeps_its_format(void)
{
    static const char bytes[] = "\6\0\0\0\1\2\3\4\5\6\7\0\3\0\0\0no\0\2\0\0\0\3\0\0\0\0\0\0\0";
    struct spawn_result result = {6, 0x07060504030201, "no", 2, (uint32_t[]){3, 0}, false};
    struct buffer out = {0};
    put_spawn_result(&out, &result);
    check_format(&out, copy_result, bytes, sizeof bytes - 1);
}

int main(void)
{
    TEST(a_welcome_keeps_its_format);
    TEST(a_spawn_request_keeps_its_format);
    TEST(a_spawn_result_keeps_its_format);
    return tap_done();
}
