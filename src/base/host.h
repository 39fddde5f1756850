/* What a process knows of the host that it runs on, and the Unix sockets that reach no further. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A hash of the boot id and the network namespace: equal for processes that share abstract Unix
 * sockets, whatever their hosts are called. */
uint64_t host_identity(void);

/* Returns the first line of a file such as sysfs has, or NULL. The caller frees it. */
char *host_read_line(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* Returns 0 if there is no such process. */
pid_t host_parent_of(pid_t pid);

/* Fills bytes from the kernel's generator. */
void host_random(void *bytes, size_t size);

/* Nanoseconds on the monotonic clock. */
uint64_t host_now(void);

/* Whether ulimit -f allows a file of this size. Making a larger one raises SIGXFSZ. */
bool host_allows_file(size_t size);

/* Makes the address of an abstract Unix socket, and returns its length. */
socklen_t host_socket_address(const char *name, struct sockaddr_un *address);

/* Whether the other end of a Unix socket is a process of this user. */
bool host_socket_is_ours(int socket);

/* As send, without SIGPIPE. A copy of the descriptor goes with the first byte, unless it is -1. */
ssize_t host_send(int socket, const void *bytes, size_t size, int descriptor);

/* As recv, without waiting. A descriptor that comes with the bytes replaces *descriptor, which is
 * closed unless it is -1. One that this process has no room for is lost. */
ssize_t host_receive(int socket, void *bytes, size_t size, int *descriptor);
