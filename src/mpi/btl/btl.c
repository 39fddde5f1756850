#include "mpi/btl/btl.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static bool is_local(int socket)
{
    int family = 0;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX;
}

void btl_answer_socket(struct channel *channel)
{
    char bells[256];
    ssize_t size = recv(channel->socket, bells, sizeof bells, 0);
    int error = size < 0 ? errno : 0;
    poller_touch(channel->poller);
    if (size > 0 || error == EAGAIN || error == EINTR)
        return;
    /* A process that exits with a doorbell unread resets its Unix socket. */
    channel->events->broken(channel, !error || is_local(channel->socket) ? NULL : strerror(error));
    channel->events->watch(channel, 0);
}
