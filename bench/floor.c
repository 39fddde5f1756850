/* What the machine does with no MPI. The command line and output are those of programs/p2p.c:
 *
 *     floor SECONDS line:0 copy:BYTES...         on this host, on CPUs 0 and 1
 *     floor SECONDS --listen PORT tcp:BYTES...   and, on the other host, with the same measures:
 *     floor SECONDS --dial HOST PORT tcp:BYTES...
 *
 * Each is in microseconds: a cache line's trip from one core to another, a memcpy, and one way over
 * a polled socket. */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCHES_MAX = 1 << 16,
    LINE_TRIPS = 1000,
    APART = 4096, /* bytes between two lines, so that no prefetcher pairs them */
    DIAL_TRIES = 500,
};

static int link_socket = -1;
static bool leads = true;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) < 0)
        err(EXIT_FAILURE, "CPU %d", cpu);
}

static char *map_memory(size_t size, int sharing)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    return memset(memory, 1, size);
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Returns the microseconds of the median call. */
static double time_step(void (*step)(char *memory, size_t size), char *memory, size_t size,
                        double seconds)
{
    static double times[BATCHES_MAX];
    size_t count = 0;
    double before = now();
    for (double end = before + seconds; count < BATCHES_MAX && before < end; count++) {
        step(memory, size);
        double after = now();
        times[count] = after - before;
        before = after;
    }
    qsort(times, count, sizeof *times, compare);
    return times[count / 2] * 1e6;
}

static void bounce_line(char *memory, size_t size)
{
    atomic_long *out = (atomic_long *)memory;
    atomic_long *in = (atomic_long *)(memory + size);
    long turn = atomic_load(out);
    for (int trip = 0; trip < LINE_TRIPS; trip++) {
        atomic_store_explicit(out, ++turn, memory_order_relaxed);
        while (atomic_load_explicit(in, memory_order_relaxed) != turn)
            continue;
    }
}

static double line(double seconds)
{
    char *memory = map_memory(2 * (size_t)APART, MAP_SHARED);
    pid_t echo = fork();
    if (echo < 0)
        err(EXIT_FAILURE, "fork");
    pin(echo == 0);
    for (long seen = 0; echo == 0;) {
        long turn = atomic_load_explicit((atomic_long *)memory, memory_order_relaxed);
        if (turn < 0)
            _exit(EXIT_SUCCESS);
        if (turn != seen)
            atomic_store_explicit((atomic_long *)(memory + APART), seen = turn,
                                  memory_order_relaxed);
    }
    double time = time_step(bounce_line, memory, APART, seconds) / LINE_TRIPS / 2;
    atomic_store((atomic_long *)memory, -1);
    waitpid(echo, NULL, 0);
    return time;
}

static void copy(char *memory, size_t size)
{
    memcpy(memory + size, memory, size);
}

static void move_bytes(char *bytes, size_t size, bool sending)
{
    while (size) {
        ssize_t done = sending ? send(link_socket, bytes, size, MSG_DONTWAIT)
                               : recv(link_socket, bytes, size, MSG_DONTWAIT);
        if (done < 0 && errno == EAGAIN)
            continue;
        if (done <= 0)
            errx(EXIT_FAILURE, "the other end has gone");
        bytes += done;
        size -= (size_t)done;
    }
}

static void bounce_message(char *memory, size_t size)
{
    move_bytes(memory, size, true);
    move_bytes(memory + size, size, false);
}

/* A message that starts with a zero is the last. */
static double tcp(char *memory, size_t size, double seconds)
{
    while (!leads && memory[size]) {
        move_bytes(memory + size, size, false);
        move_bytes(memory, size, true);
    }
    if (!leads)
        return 0;
    double time = time_step(bounce_message, memory, size, seconds) / 2;
    memory[0] = 0;
    bounce_message(memory, size);
    return time;
}

static void open_link(const char *host, const char *port)
{
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, port, &(struct addrinfo){AI_PASSIVE, AF_INET, .ai_next = NULL}, &found))
        errx(EXIT_FAILURE, "no such host or port");
    struct sockaddr address = *found->ai_addr;
    freeaddrinfo(found);
    int on = 1;
    int first = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(first, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(first, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(first, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno")); /* it does not pace */
    leads = host;
    if (!host && bind(first, &address, sizeof address) == 0 && listen(first, 1) == 0)
        link_socket = accept(first, NULL, NULL);
    for (int tries = 0; host && link_socket < 0 && tries < DIAL_TRIES; tries++) {
        if (connect(first, &address, sizeof address) == 0)
            link_socket = first;
        else
            usleep(10000);
    }
    if (link_socket < 0)
        err(EXIT_FAILURE, "port %s", port);
    pin(!leads);
}

static double take(const char *measure, double seconds)
{
    const char *colon = strchr(measure, ':');
    size_t size = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (strcmp(measure, "line:0") == 0)
        return line(seconds);
    if (size && strncmp(measure, "copy:", strlen("copy:")) == 0)
        return time_step(copy, map_memory(2 * size, MAP_PRIVATE), size, seconds);
    if (size && strncmp(measure, "tcp:", strlen("tcp:")) == 0 && link_socket >= 0)
        return tcp(map_memory(2 * size, MAP_PRIVATE), size, seconds);
    errx(EXIT_FAILURE, "no such measure: %s", measure);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: floor SECONDS [--listen PORT | --dial HOST PORT] MEASURE...");
    char **measures = argv + 2;
    if (argc > 3 && strcmp(argv[2], "--listen") == 0) {
        open_link(NULL, argv[3]);
        measures += 2;
    } else if (argc > 4 && strcmp(argv[2], "--dial") == 0) {
        open_link(argv[3], argv[4]);
        measures += 3;
    }
    for (; *measures; measures++) {
        double value = take(*measures, strtod(argv[1], NULL));
        if (leads)
            printf("%s %.6g\n", *measures, value);
    }
    return EXIT_SUCCESS;
}
