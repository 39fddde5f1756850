/* usage: gatecrasher PROGRAM...
 *
 * Run as a rank, this tries its own daemon's socket as a stranger would, and then becomes the
 * program with hundreds of idle connections still open. It fails if any attempt is welcomed. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* From control/rank.h, whose numbers never change. */
enum {
    HELLO = 1,
    ADOPT = 2,
    WELCOME = 64,
    SEGMENT = 70,
};

enum {
    NOBODY = 65534,
    IDLE_CONNECTIONS = 400,
    RANDOM_TRIES = 50,
    CALLS_MAX = 10,
};

struct __attribute__((packed)) hello {
    uint32_t size;
    uint8_t type;
    uint32_t version;
    uint64_t job;
    uint32_t rank;
    uint32_t pid;
};

static void die(const char *what)
{
    fprintf(stderr, "gatecrasher: %s\n", what);
    exit(EXIT_FAILURE);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        die("run me under mpirun");
    return value;
}

static int dial(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int size =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", variable("SKIFF_DAEMON"));
    int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    if (peer < 0 ||
        connect(peer, (struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size)) < 0)
        die("cannot connect");
    return peer;
}

static int is_welcomed(const void *bytes, size_t size)
{
    uint8_t header[5] = {0};
    int peer = dial();
    send(peer, bytes, size, MSG_NOSIGNAL);
    shutdown(peer, SHUT_WR);
    recv(peer, header, sizeof header, MSG_WAITALL);
    close(peer);
    return header[4] == WELCOME || header[4] == SEGMENT;
}

static void try_as_another_user(const struct hello *hello)
{
    int status = 0;
    if (geteuid() != 0)
        return;
    if (fork() == 0)
        _exit(setuid(NOBODY) < 0 || is_welcomed(hello, sizeof *hello));
    if (wait(&status) < 0 || status != 0)
        die("another user got in");
}

int main(int argc, char **argv)
{
    char *dot = NULL;
    struct hello own = {.size = sizeof own - 5, .type = HELLO, .version = 1};
    own.job = strtoull(variable("SKIFF_NAME"), &dot, 16);
    own.rank = (uint32_t)strtoul(dot + 1, NULL, 10);
    /* Another rank's idle connections may crowd it out, and it then calls again as a rank would. */
    int calls = 0;
    while (calls < CALLS_MAX && !is_welcomed(&own, sizeof own))
        calls++;
    if (argc < 2 || calls == CALLS_MAX)
        die("the true greeting is not welcomed, so the rest would prove nothing");

    struct hello wrong[] = {own, own, own, own};
    wrong[0].job++;
    wrong[1].rank = UINT32_MAX;
    wrong[2].type = ADOPT;
    wrong[3].version = UINT32_MAX;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        if (is_welcomed(&wrong[i], sizeof own) || is_welcomed(&own, sizeof own - 1 - i))
            die("a wrong or partial greeting got in");
    }
    unsigned seed = own.rank;
    for (int i = 0; i < RANDOM_TRIES; i++) {
        uint8_t noise[2000];
        for (size_t j = 0; j < sizeof noise; j++)
            noise[j] = j > 0 && j < 4 && i % 2 ? 0 : (uint8_t)rand_r(&seed);
        if (is_welcomed(noise, sizeof noise))
            die("noise got in");
    }
    try_as_another_user(&own);

    for (int i = 0; i < IDLE_CONNECTIONS; i++)
        dial();
    execvp(argv[1], argv + 1);
    die("cannot run the program");
}
