#include "base/inbox.h"

#include "base/host.h"
#include "lib/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BODY_MAX = 300
};

static void add_message(struct buffer *out, uint8_t type, size_t size)
{
    size_t start = message_begin(out, type);
    for (size_t i = 0; i < size; i++)
        put_u8(out, (uint8_t)(type + i));
    message_end(out, start);
}

static void messages_come_whole_however_they_are_cut_and_nothing_more_is_read(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    struct buffer stream = {0};
    for (int type = 0; type <= UINT8_MAX; type++)
        add_message(&stream, (uint8_t)type, tap_random(2) ? tap_random(BODY_MAX + 1) : 0);

    struct inbox inbox = INBOX_INIT;
    struct message message;
    size_t taken = 0;
    int count = 0;
    for (size_t sent = 0; sent < stream.size;) {
        size_t size = min_size(1 + tap_random(tap_random(2) ? 7 : 900), stream.size - sent);
        sent += (size_t)host_send(ends[0], stream.data + sent, size, -1);
        int result = 0;
        while ((result = inbox_receive(&inbox, ends[1], BODY_MAX, &message)) == 0) {
            CHECK_EQUAL(message.type, count++);
            taken += MESSAGE_HEADER_SIZE;
            CHECK(memcmp(message.body.data, stream.data + taken, message.body.size) == 0);
            taken += message.body.size;
            int unread = 0;
            ioctl(ends[1], FIONREAD, &unread);
            CHECK_EQUAL(unread, sent - taken);
        }
        CHECK_EQUAL(result, -EAGAIN);
    }
    CHECK_EQUAL(count, UINT8_MAX + 1);
    close(ends[0]);
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX, &message), -ESHUTDOWN);
    close(ends[1]);
    inbox_free(&inbox);
    buffer_free(&stream);
}

static void a_descriptor_belongs_to_its_message_and_a_large_body_is_refused(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    struct buffer out = {0};
    add_message(&out, 1, BODY_MAX);
    const int passed[] = {-1, ends[0], ends[0], -1};
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        host_send(ends[0], out.data, out.size, passed[i]);
    host_send(ends[0], out.data, out.size, -1);

    struct inbox inbox = INBOX_INIT;
    struct message message;
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX, &message), 0);
    CHECK_EQUAL(inbox_take_descriptor(&inbox), -1);
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX, &message), 0);
    int kept = inbox_take_descriptor(&inbox);
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX, &message), 0);
    int left = inbox.descriptor;
    CHECK_EQUAL(fcntl(left, F_GETFD), FD_CLOEXEC);
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX, &message), 0);
    CHECK_EQUAL(fcntl(left, F_GETFD), -1);
    CHECK_EQUAL(close(kept), 0);
    CHECK_EQUAL(inbox_receive(&inbox, ends[1], BODY_MAX - 1, &message), -EMSGSIZE);
    close(ends[0]);
    close(ends[1]);
    inbox_free(&inbox);
    buffer_free(&out);
}

int main(void)
{
    TEST(messages_come_whole_however_they_are_cut_and_nothing_more_is_read);
    TEST(a_descriptor_belongs_to_its_message_and_a_large_body_is_refused);
    return tap_done();
}
