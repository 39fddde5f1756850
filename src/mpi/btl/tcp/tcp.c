/* TCP: frames follow each other on the socket that the handshake used. Bulk data goes in large
 * pieces, straight from and into the user's buffer.
 *
 * A lone frame leaves at once. In a burst, Nagle's algorithm is turned on, so the kernel gathers
 * frames until the last packet is acknowledged, and nothing waits in user space. To keep that wait
 * short, frames of a burst are marked, and a reader that runs dry after one acknowledges at once.
 */
#include "base/alloc.h"
#include "mpi/btl/btl.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

enum {
    FRAME_PIECE = FRAME_BTL_FIRST, /* of a bulk transfer; an empty one only carries its mark */

    TCP_FRAME_MAX = 64 << 10,
    TCP_EAGER_MAX = 128 << 10,
    PIECE_MAX = 2 << 20,
    INBOX_SIZE = TCP_FRAME_MAX + 4096,
    /* With a piece expected, little is read ahead, since that much is copied twice. */
    PIECE_READ_AHEAD = 4096,
    /* Up to this size, copying a payload behind its header is cheaper than a vectored send. */
    JOINED_MAX = 2048,
    BURST_LENGTH = 3,
};

struct tcp_channel {
    struct channel channel;
    struct poller poller;
    bool broken;

    struct list sends;
    struct buffer unsent; /* the rest of a frame that the socket took only in part */
    bool wants_room;
    size_t piece_sent; /* bytes that have left of the first bulk's current piece */
    unsigned burst;    /* frames since the last poll */
    bool gathering;
    bool asked_for_acknowledgement;
    int send_error;

    struct list receives;
    size_t piece_left;
    bool owes_acknowledgement;
    size_t inbox_start;
    size_t inbox_end;
    char inbox[];
};

static struct tcp_channel *tcp_of(struct channel *channel)
{
    return container_of(channel, struct tcp_channel, channel);
}

static void tcp_begin(struct channel *channel)
{
    channel->events->ready(channel);
}

static void tcp_hear(struct channel *channel, struct reader note, int descriptor)
{
    (void)channel;
    (void)note;
    if (descriptor >= 0)
        close(descriptor);
}

static void set_option(const struct tcp_channel *tcp, int option, int value)
{
    setsockopt(tcp->channel.socket, IPPROTO_TCP, option, &value, sizeof value);
}

static void set_gathering(struct tcp_channel *tcp, bool gathering)
{
    if (tcp->gathering != gathering)
        set_option(tcp, TCP_NODELAY, !gathering);
    tcp->gathering = gathering;
}

static ssize_t send_parts(int socket, const struct frame *frame, const char *payload, size_t skip)
{
    int flags = MSG_NOSIGNAL | (frame->continued ? MSG_MORE : 0);
    if (frame->size <= JOINED_MAX) {
        char joined[sizeof *frame + JOINED_MAX];
        memcpy(joined, frame, sizeof *frame);
        if (frame->size)
            memcpy(joined + sizeof *frame, payload, frame->size);
        return send(socket, joined + skip, sizeof *frame + frame->size - skip, flags);
    }
    size_t header_skip = min_size(skip, sizeof *frame);
    size_t payload_skip = skip - header_skip;
    struct iovec parts[] = {
        {(char *)frame + header_skip, sizeof *frame - header_skip},
        {(char *)payload + payload_skip, frame->size - payload_skip},
    };
    return sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, flags);
}

/* Returns how many bytes a send took. An error is kept for later, because what the peer sent before
 * it left is still to be read. */
static size_t note_sent(struct tcp_channel *tcp, ssize_t result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        tcp->send_error = errno;
    return result < 0 ? 0 : (size_t)result;
}

/* Whether a new frame may start. */
static bool is_between_frames(const struct tcp_channel *tcp)
{
    return !tcp->piece_sent && !tcp->unsent.size && !tcp->send_error;
}

static SLOW_PATH void keep_unsent(struct tcp_channel *tcp, const struct frame *frame,
                                  const void *payload, size_t sent)
{
    buffer_append(&tcp->unsent, frame, sizeof *frame);
    buffer_append(&tcp->unsent, payload, frame->size);
    buffer_drop_front(&tcp->unsent, sent);
    poller_touch(&tcp->poller);
}

static bool send_unsent(struct tcp_channel *tcp)
{
    struct buffer *unsent = &tcp->unsent;
    size_t sent =
        note_sent(tcp, send(tcp->channel.socket, unsent->data, unsent->size, MSG_NOSIGNAL));
    buffer_drop_front(unsent, sent);
    if (unsent->size == 0)
        buffer_free(unsent);
    return sent > 0;
}

static bool write_frame(struct tcp_channel *tcp, const struct frame *frame, const void *payload)
{
    size_t sent = note_sent(tcp, send_parts(tcp->channel.socket, frame, payload, 0));
    if (unlikely(sent > 0 && sent < sizeof *frame + frame->size))
        keep_unsent(tcp, frame, payload, sent);
    return sent > 0;
}

/* The frame before the first gathered one is marked too: it is the one to be acknowledged. */
static bool write_in_burst(struct tcp_channel *tcp, const struct frame *frame, const void *payload)
{
    tcp->burst = frame->size <= JOINED_MAX && frame->kind != FRAME_GOODBYE ? tcp->burst + 1 : 0;
    set_gathering(tcp, tcp->burst > BURST_LENGTH);
    struct frame marked = *frame;
    marked.spare[0] = tcp->burst >= BURST_LENGTH;
    tcp->asked_for_acknowledgement = false;
    return write_frame(tcp, &marked, payload);
}

static bool tcp_send(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct tcp_channel *tcp = tcp_of(channel);
    bool taken = !tcp->broken && is_between_frames(tcp) && write_in_burst(tcp, frame, payload);
    if (!taken && !tcp->wants_room)
        poller_touch(&tcp->poller);
    tcp->wants_room = !taken;
    return taken;
}

static bool send_piece(struct tcp_channel *tcp)
{
    struct bulk *bulk = list_first(&tcp->sends, struct bulk, link);
    size_t size = min_size(bulk->size - bulk->moved, PIECE_MAX);
    struct frame frame = {.kind = FRAME_PIECE, .size = (uint32_t)size};
    const char *data = bulk->data + bulk->moved;
    size_t sent = note_sent(tcp, send_parts(tcp->channel.socket, &frame, data, tcp->piece_sent));
    tcp->asked_for_acknowledgement = false;
    tcp->piece_sent += sent;
    if (tcp->piece_sent < sizeof frame + size)
        return sent > 0;
    tcp->piece_sent = 0;
    bulk->moved += size;
    if (bulk->moved == bulk->size) {
        list_remove(&bulk->link);
        bulk->done(bulk);
    }
    return true;
}

static bool has_bytes_to_send(const struct tcp_channel *tcp)
{
    return tcp->unsent.size || !list_empty(&tcp->sends);
}

static void tcp_send_bulk(struct channel *channel, struct bulk *bulk)
{
    bulk->moved = 0;
    list_append(&tcp_of(channel)->sends, &bulk->link);
    poller_touch(channel->poller);
}

static void tcp_receive_bulk(struct channel *channel, struct bulk *bulk)
{
    bulk->moved = 0;
    list_append(&tcp_of(channel)->receives, &bulk->link);
}

static void break_channel(struct tcp_channel *tcp, const char *reason)
{
    tcp->broken = true;
    tcp->channel.events->broken(&tcp->channel, reason);
}

/* Returns how many bytes came, which is 0 if there are none yet or will be no more. */
static size_t read_socket(struct tcp_channel *tcp, void *place, size_t room)
{
    ssize_t size = recv(tcp->channel.socket, place, room, 0);
    if (size > 0)
        return (size_t)size;

    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        if (tcp->owes_acknowledgement)
            set_option(tcp, TCP_QUICKACK, 1);
        tcp->owes_acknowledgement = false;
        if (!tcp->send_error)
            return 0;
    }
    /* EPIPE means that the peer had closed in good order before we wrote. */
    int error = size < 0 && !tcp->send_error ? errno : tcp->send_error;
    break_channel(tcp, error && error != EPIPE ? strerror(error) : NULL);
    return 0;
}

static bool receive_piece(struct tcp_channel *tcp)
{
    struct bulk *bulk = list_first(&tcp->receives, struct bulk, link);
    char *place = bulk->data + bulk->moved;
    size_t size = min_size(tcp->inbox_end - tcp->inbox_start, tcp->piece_left);
    if (size) {
        memcpy(place, tcp->inbox + tcp->inbox_start, size);
        tcp->inbox_start += size;
    } else {
        size = read_socket(tcp, place, tcp->piece_left);
    }
    tcp->piece_left -= size;
    bulk->moved += size;
    if (bulk->moved == bulk->size) {
        list_remove(&bulk->link);
        bulk->done(bulk);
    }
    return size > 0;
}

static bool frame_is_sound(struct tcp_channel *tcp, const struct frame *frame)
{
    if (frame->kind != FRAME_PIECE)
        return frame->size <= TCP_FRAME_MAX;
    const struct bulk *bulk = list_first(&tcp->receives, struct bulk, link);
    return !frame->size || (!list_empty(&tcp->receives) && frame->size <= bulk->size - bulk->moved);
}

/* Takes the first frame from the inbox, or returns how many bytes of it are missing. */
static size_t take_frame(struct tcp_channel *tcp)
{
    struct frame frame;
    size_t held = tcp->inbox_end - tcp->inbox_start;
    if (held < sizeof frame)
        return sizeof frame - held;
    memcpy(&frame, tcp->inbox + tcp->inbox_start, sizeof frame);
    if (!frame_is_sound(tcp, &frame)) {
        break_channel(tcp, "a frame makes no sense");
        return 0;
    }
    size_t whole = sizeof frame + (frame.kind == FRAME_PIECE ? 0 : frame.size);
    if (held < whole)
        return whole - held;

    const char *payload = tcp->inbox + tcp->inbox_start + sizeof frame;
    tcp->inbox_start += whole;
    tcp->owes_acknowledgement = frame.spare[0];
    if (frame.kind == FRAME_PIECE)
        tcp->piece_left = frame.size;
    else
        tcp->channel.events->deliver(&tcp->channel, &frame, payload);
    return 0;
}

static bool receive(struct tcp_channel *tcp)
{
    if (tcp->piece_left)
        return receive_piece(tcp);
    size_t missing = take_frame(tcp);
    if (!missing)
        return true;

    if (tcp->inbox_start) {
        tcp->inbox_end -= tcp->inbox_start;
        memmove(tcp->inbox, tcp->inbox + tcp->inbox_start, tcp->inbox_end);
        tcp->inbox_start = 0;
    }
    size_t room = INBOX_SIZE - tcp->inbox_end;
    if (!list_empty(&tcp->receives))
        room = min_size(room, missing + PIECE_READ_AHEAD);
    size_t size = read_socket(tcp, tcp->inbox + tcp->inbox_end, room);
    tcp->inbox_end += size;
    if (size)
        take_frame(tcp);
    return size > 0;
}

static bool tcp_poll(struct poller *poller)
{
    struct tcp_channel *tcp = container_of(poller, struct tcp_channel, poller);
    if (tcp->broken)
        return false;
    tcp->burst = 0;
    set_gathering(tcp, false);
    bool busy = receive(tcp);
    if (unlikely(has_bytes_to_send(tcp)) && !tcp->send_error)
        busy |= tcp->unsent.size ? send_unsent(tcp) : send_piece(tcp);
    return busy;
}

static int tcp_arm(struct poller *poller)
{
    struct tcp_channel *tcp = container_of(poller, struct tcp_channel, poller);
    bool writing = tcp->wants_room || has_bytes_to_send(tcp);
    tcp->channel.events->watch(&tcp->channel, writing ? UV_READABLE | UV_WRITABLE : UV_READABLE);
    return POLL_WHEN_TOUCHED;
}

/* A watched socket costs each packet a wake-up call in the kernel. */
static void tcp_disarm(struct poller *poller)
{
    struct tcp_channel *tcp = container_of(poller, struct tcp_channel, poller);
    tcp->channel.events->watch(&tcp->channel, 0);
}

/* Room is wanted again only if another send finds none. */
static void tcp_stirred(struct channel *channel)
{
    tcp_of(channel)->wants_room = false;
    poller_touch(channel->poller);
}

static void tcp_drain(struct channel *channel)
{
    while (tcp_poll(channel->poller))
        continue;
}

/* Input that reaches a closed socket resets it, and a reset drops whatever is unacknowledged. So
 * leaving waits for the last acknowledgement, and sends a mark so that it is not a delayed one. */
static bool tcp_flushed(struct channel *channel)
{
    struct tcp_channel *tcp = tcp_of(channel);
    int unacknowledged = 0;
    if (has_bytes_to_send(tcp))
        return false;
    if (ioctl(channel->socket, SIOCOUTQ, &unacknowledged) < 0 || unacknowledged == 0)
        return true;
    if (!tcp->asked_for_acknowledgement && is_between_frames(tcp)) {
        struct frame mark = {.kind = FRAME_PIECE, .spare = {1}};
        tcp->asked_for_acknowledgement = write_frame(tcp, &mark, NULL);
    }
    return false;
}

/* An IPv4 address comes out in its own form, even from a socket that takes both families. */
static const char *name_address(const void *address, char text[INET6_ADDRSTRLEN])
{
    const char *mapped = "::ffff:";
    if (uv_ip_name(address, text, INET6_ADDRSTRLEN) != 0)
        return "local";
    return strncmp(text, mapped, strlen(mapped)) == 0 ? text + strlen(mapped) : text;
}

static void describe_interface(const char *own, struct buffer *text)
{
    uv_interface_address_t *interfaces;
    int count;
    if (uv_interface_addresses(&interfaces, &count) != 0)
        return;
    for (int i = 0; i < count; i++) {
        char name[INET6_ADDRSTRLEN];
        if (strcmp(name_address(&interfaces[i].address, name), own) == 0) {
            buffer_printf(text, " interface=%s", interfaces[i].name);
            break;
        }
    }
    uv_free_interface_addresses(interfaces, count);
}

static void tcp_describe(struct channel *channel, struct buffer *text)
{
    struct sockaddr_storage own = {0};
    struct sockaddr_storage other = {0};
    getsockname(channel->socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    getpeername(channel->socket, (struct sockaddr *)&other, &(socklen_t){sizeof other});
    char name[INET6_ADDRSTRLEN];
    buffer_printf(text, "tcp address=%s", name_address(&other, name));
    describe_interface(name_address(&own, name), text);
}

static struct channel *tcp_create(struct buffer *reason)
{
    static const struct poller_operations operations = {
        .poll = tcp_poll, .arm = tcp_arm, .disarm = tcp_disarm};
    (void)reason;
    struct tcp_channel *tcp = xmalloc(sizeof *tcp + INBOX_SIZE);
    *tcp = (struct tcp_channel){
        .channel = {.btl = &btl_tcp, .frame_max = TCP_FRAME_MAX, .eager_max = TCP_EAGER_MAX}};
    tcp->channel.poller = &tcp->poller;
    poller_init(&tcp->poller, &operations);
    list_init(&tcp->sends);
    list_init(&tcp->receives);
    return &tcp->channel;
}

static void tcp_destroy(struct channel *channel)
{
    poller_stop(channel->poller);
    buffer_free(&tcp_of(channel)->unsent);
    free(tcp_of(channel));
}

const struct btl btl_tcp = {
    .name = "tcp",
    .create = tcp_create,
    .begin = tcp_begin,
    .hear = tcp_hear,
    .send = tcp_send,
    .send_bulk = tcp_send_bulk,
    .receive_bulk = tcp_receive_bulk,
    .stirred = tcp_stirred,
    .drain = tcp_drain,
    .flushed = tcp_flushed,
    .describe = tcp_describe,
    .destroy = tcp_destroy,
};
