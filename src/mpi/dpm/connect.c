/* The meetings of groups that are already running. */
#include "base/alloc.h"
#include "base/inbox.h"
#include "mpi/comm/check.h"
#include "mpi/dpm/dpm.h"
#include "mpi/dpm/meeting.h"
#include "mpi/dpm/port.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

enum {
    BRIDGE_CONTEXT = COLL_CONTEXTS + 1,
    JOIN_MESSAGE = 'J',
    JOIN_BODY_MAX = 64 << 10,
    JOIN_POLL_MS = 1,
};

struct port_meeting {
    struct meeting meeting;
    const char *port;
    MPI_Info info;
    bool accepting;
};

static int read_timeout(MPI_Info hints, int64_t *timeout_ms)
{
    struct info *info;
    TRY(check_hints("info", hints, &info));
    const char *text = info_get(info, "timeout");
    *timeout_ms = PORT_WAIT_FOR_EVER;
    if (!text)
        return MPI_SUCCESS;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= INT32_MAX))
        return failure(MPI_ERR_INFO_VALUE, "timeout is \"%s\", not a number of seconds", text);
    *timeout_ms = (int64_t)(seconds * 1000);
    return MPI_SUCCESS;
}

static int swap_at_port(struct meeting *meeting, const struct buffer *ours, struct buffer *theirs)
{
    const struct port_meeting *at = container_of(meeting, struct port_meeting, meeting);
    if (!at->port)
        return failure(MPI_ERR_PORT, "port_name is NULL");
    int64_t timeout_ms;
    int error = read_timeout(at->info, &timeout_ms);
    if (error)
        return error;
    return (at->accepting ? port_accept : port_connect)(at->port, timeout_ms, ours, theirs);
}

int dpm_accept(struct comm *comm, int root, const char *port, MPI_Info info,
               struct comm **intercomm)
{
    struct port_meeting at = {
        {.comm = comm, .leader = root, .swap = swap_at_port}, port, info, true};
    return meeting_hold(&at.meeting, intercomm);
}

int dpm_connect(struct comm *comm, int root, const char *port, MPI_Info info,
                struct comm **intercomm)
{
    struct port_meeting at = {
        {.comm = comm, .leader = root, .swap = swap_at_port}, port, info, false};
    return meeting_hold(&at.meeting, intercomm);
}

struct socket_meeting {
    struct meeting meeting;
    int socket;
};

/* The socket is the user's and stays out of the loop, which would make it non-blocking. */
static void await(int socket, short events)
{
    progress_poll();
    poll(&(struct pollfd){.fd = socket, .events = events}, 1, JOIN_POLL_MS);
}

static int write_party(int socket, const struct buffer *party)
{
    struct buffer out = {0};
    message_begin(&out, JOIN_MESSAGE);
    buffer_append(&out, party->data, party->size);
    message_end(&out, 0);
    int error = MPI_SUCCESS;
    while (out.size && !error) {
        ssize_t size = send(socket, out.data, out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size >= 0)
            buffer_drop_front(&out, (size_t)size);
        else if (errno == EAGAIN)
            await(socket, POLLOUT);
        else
            error = failure(MPI_ERR_ARG, "cannot write to fd: %m");
    }
    buffer_free(&out);
    return error;
}

static int read_party(int socket, struct buffer *party)
{
    struct inbox in = INBOX_INIT;
    struct message message;
    int result = 0;
    while ((result = inbox_receive(&in, socket, JOIN_BODY_MAX, &message)) == -EAGAIN)
        await(socket, POLLIN);
    bool good = result == 0 && message.type == JOIN_MESSAGE;
    if (good)
        buffer_append(party, message.body.data, message.body.size);
    inbox_free(&in);
    return good ? MPI_SUCCESS
                : failure(MPI_ERR_OTHER, "the other end of fd did not call Skiff's MPI_Comm_join");
}

static int swap_on_socket(struct meeting *meeting, const struct buffer *ours, struct buffer *theirs)
{
    int socket = container_of(meeting, struct socket_meeting, meeting)->socket;
    int error = write_party(socket, ours);
    return error ? error : read_party(socket, theirs);
}

int dpm_join(int socket, struct comm **intercomm)
{
    struct roster *self = roster_self();
    const struct comm *model = handle_find(HANDLE_COMM, MPI_COMM_SELF);
    struct comm *alone = comm_create(context_draw_id(), self, NULL, model);
    roster_release(self);
    struct socket_meeting on = {{.comm = alone, .swap = swap_on_socket}, socket};
    int error = meeting_hold(&on.meeting, intercomm);
    comm_discard(alone);
    return error;
}

struct bridge_meeting {
    struct meeting meeting;
    int error;
    const struct comm *bridge;
    int remote_leader;
    int tag;
};

static int receive_party(struct context *context, int source, int tag, struct buffer *party)
{
    bool found;
    struct status status;
    int error = pml_probe(context, source, tag, true, &found, &status, NULL);
    if (error)
        return error;
    struct span span = {buffer_reserve(party, status.size), (int64_t)status.size, &layout_byte};
    party->size += status.size;
    return pml_recv(context, &span, source, tag, &status);
}

/* It has a context of its own, where no receive of the user's can take the message. */
static int swap_on_bridge(struct meeting *meeting, const struct buffer *ours, struct buffer *theirs)
{
    const struct bridge_meeting *on = container_of(meeting, struct bridge_meeting, meeting);
    if (on->error)
        return on->error;
    const struct context *users = on->bridge->context;
    struct context *context =
        context_obtain(users->id + BRIDGE_CONTEXT, users->roster, users->rank);
    struct request send;
    pml_isend(context, &(struct span){ours->data, (int64_t)ours->size, &layout_byte},
              on->remote_leader, on->tag, SEND_STANDARD, &send);
    int error = receive_party(context, on->remote_leader, on->tag, theirs);
    int send_error = request_wait(&send);
    context_release(context);
    return send_error ? send_error : error;
}

int dpm_intercomm_create(struct comm *comm, int leader, int error, struct comm *bridge,
                         int remote_leader, int tag, struct comm **intercomm)
{
    struct bridge_meeting on = {
        .meeting = {.comm = comm, .leader = leader, .swap = swap_on_bridge, .may_be_one_job = true},
        .error = error,
        .bridge = bridge,
        .remote_leader = remote_leader,
        .tag = tag,
    };
    return meeting_hold(&on.meeting, intercomm);
}
