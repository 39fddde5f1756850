#include "mpi/rte/stray.h"

#include "base/alloc.h"
#include "base/host.h"
#include "control/rank.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Returns 0 if there is none. */
static pid_t nearest_daemon(void)
{
    for (pid_t pid = getppid(); pid > 1; pid = host_parent_of(pid)) {
        char *name = host_read_line("/proc/%d/comm", pid);
        bool found = name && strcmp(name, DAEMON_NAME "\n") == 0;
        free(name);
        if (found)
            return pid;
    }
    return 0;
}

static bool is_refused_at(const char *socket_name)
{
    struct sockaddr_un address;
    socklen_t size = host_socket_address(socket_name, &address);
    struct buffer out = {0};
    message_end(&out, message_begin(&out, RANK_STRAY));
    char answer[MESSAGE_HEADER_SIZE];
    int own = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool refused = TEMP_FAILURE_RETRY(connect(own, (struct sockaddr *)&address, size)) == 0 &&
                   host_socket_is_ours(own) && host_send(own, out.data, out.size, -1) > 0 &&
                   TEMP_FAILURE_RETRY(recv(own, answer, sizeof answer, MSG_WAITALL)) > 0;
    close(own);
    buffer_free(&out);
    return refused;
}

/* The kernel's list has a line for the listener, and one for each connection to it. */
static bool is_refused_by(pid_t daemon)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        return false;
    char *start = xasprintf(" @" DAEMON_NAME "-%d-", daemon);
    char line[256];
    char *name = NULL;
    while (!name && fgets(line, sizeof line, sockets))
        name = strstr(line, start);
    fclose(sockets);
    free(start);
    return name && is_refused_at(strsep(&(char *){name + strlen(" @")}, "\n"));
}

void stray_check(void)
{
    /* Whoever removes just one of the two, or empties it, means the program to run alone. */
    if (getenv(RANK_DAEMON_VARIABLE) || getenv(RANK_NAME_VARIABLE))
        return;
    pid_t daemon = nearest_daemon();
    if (daemon && is_refused_by(daemon)) {
        fflush(NULL);
        _exit(EXIT_FAILURE);
    }
}
