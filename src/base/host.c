#include "base/host.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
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

char *host_read_line(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return NULL;
    char *line = NULL;
    if (getline(&line, &(size_t){0}, file) < 0) {
        free(line);
        line = NULL;
    }
    fclose(file);
    return line;
}

pid_t host_parent_of(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t got = read(file, text, sizeof text - 1);
    close(file);
    text[got > 0 ? got : 0] = '\0';

    /* It reads "PID (NAME) STATE PARENT ...", and a name may hold anything. */
    const char *after_name = strrchr(text, ')');
    return after_name && strlen(after_name) > 3 ? (pid_t)strtol(after_name + 3, NULL, 10) : 0;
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

bool host_allows_file(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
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

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

ssize_t host_send(int socket, const void *bytes, size_t size, int descriptor)
{
    union one_descriptor control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t host_receive(int socket, void *bytes, size_t size, int *descriptor)
{
    /* The padding is left out, or it would have room for a second one. */
    union one_descriptor control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        if (*descriptor >= 0)
            close(*descriptor);
        memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
    }
    return got;
}
