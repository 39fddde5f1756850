#include "base/inbox.h"

#include "base/host.h"

#include <errno.h>
#include <unistd.h>

int inbox_take_descriptor(struct inbox *inbox)
{
    int descriptor = inbox->descriptor;
    inbox->descriptor = -1;
    return descriptor;
}

static void empty(struct inbox *inbox)
{
    if (inbox->descriptor >= 0)
        close(inbox_take_descriptor(inbox));
    inbox->bytes.size = 0;
    inbox->whole = false;
}

void inbox_free(struct inbox *inbox)
{
    empty(inbox);
    buffer_free(&inbox->bytes);
}

int inbox_receive(struct inbox *inbox, int socket, size_t body_max, struct message *message)
{
    struct buffer *bytes = &inbox->bytes;
    if (inbox->whole)
        empty(inbox);
    ssize_t parsed = 0;
    while ((parsed = message_parse(bytes->data, bytes->size, body_max, message)) == 0) {
        size_t missing = message_missing(bytes->data, bytes->size);
        ssize_t got =
            host_receive(socket, buffer_reserve(bytes, missing), missing, &inbox->descriptor);
        if (got <= 0)
            return got == 0 ? -ESHUTDOWN : -errno;
        bytes->size += (size_t)got;
    }
    inbox->whole = parsed > 0;
    return inbox->whole ? 0 : (int)parsed;
}
