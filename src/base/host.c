#include "base/host.h"

#include "base/log.h"
#include "base/map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

uint64_t host_identity(void)
{
    struct {
        char boot[64];
        uint64_t network;
    } facts = {0};

    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    struct stat namespace;
    if (file < 0 || read(file, facts.boot, sizeof facts.boot) <= 0 ||
        stat("/proc/self/ns/net", &namespace) < 0) {
        log_say("cannot tell which host this is: %m (Skiff needs /proc mounted)");
        exit(EXIT_FAILURE);
    }
    close(file);
    facts.network = namespace.st_ino;
    return hash_bytes(&facts, sizeof facts);
}

void host_random(void *bytes, size_t size)
{
    int error = uv_random(NULL, NULL, bytes, size, 0, NULL);
    if (error) {
        log_say("cannot get random numbers: %s", uv_strerror(error));
        abort();
    }
}

uint64_t host_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

socklen_t host_socket_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

bool host_socket_is_ours(int socket)
{
    struct ucred other;
    socklen_t size = sizeof other;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
           other.uid == geteuid();
}
