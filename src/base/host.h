/* What a process knows of the host that it runs on, and the Unix sockets that reach no further. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A hash of the boot id and the network namespace: equal for processes that share abstract Unix
 * sockets, whatever their hosts are called. */
uint64_t host_identity(void);

/* Fills bytes from the kernel's generator. */
void host_random(void *bytes, size_t size);

/* Nanoseconds on the monotonic clock. */
uint64_t host_now(void);

/* Makes the address of an abstract Unix socket, and returns its length. */
socklen_t host_socket_address(const char *name, struct sockaddr_un *address);

/* Whether the other end of a Unix socket is a process of this user. */
bool host_socket_is_ours(int socket);
