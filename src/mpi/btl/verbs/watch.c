#include "mpi/btl/verbs/watch.h"

#include "base/compiler.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOSSES_MAX = 64,
    /* Pages that are still pinned are not free, so this much does not wait for the next transfer.
     */
    LOSS_WORTH_WAKING = 16 << 20,
};

struct range {
    uintptr_t start;
    uintptr_t end;
};

static verbs_loss_handler *lost;
static int events = -1;
static uv_async_t collector;

/* An unmapping call waits until its event has been read, so whoever holds this must not free. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct range losses[LOSSES_MAX];
static size_t loss_count;
static size_t lost_bytes;

static void record(const struct uffd_msg *event)
{
    struct range loss = {event->arg.remove.start, event->arg.remove.end};
    if (event->event == UFFD_EVENT_REMAP)
        loss = (struct range){event->arg.remap.from, event->arg.remap.from + event->arg.remap.len};
    lost_bytes += loss.end - loss.start;
    if (lost_bytes >= LOSS_WORTH_WAKING)
        uv_async_send(&collector); /* the one call of libuv that needs no lock */
    if (loss_count < LOSSES_MAX) {
        losses[loss_count++] = loss;
        return;
    }
    struct range *last = &losses[LOSSES_MAX - 1];
    *last = (struct range){min_size(last->start, loss.start), max_size(last->end, loss.end)};
}

/* It lasts as long as the process. Closing the descriptor would not end the watch while a forked
 * child had a copy, and munmap would then wait for ever.
 *
 * Whoever unmaps may hold the library's lock or malloc's, and a fork may be waiting for both. So
 * this thread takes neither, and a fork does not take its mutex. */
static void *read_events(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME,
          "skiff-unmaps"); /* or it would have the progress thread's, if that made it */
    struct pollfd readable = {.fd = events, .events = POLLIN};
    while (!(readable.revents & POLLNVAL)) {
        poll(&readable, 1, -1);
        /* The read lets the unmapping call return, so it is made with the mutex already held. */
        pthread_mutex_lock(&mutex);
        struct uffd_msg event;
        if (read(readable.fd, &event, sizeof event) == sizeof event)
            record(&event);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

/* The thread takes none of the program's signals. */
static bool start_thread(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, read_events, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

/* Asks for something that anonymous memory does not support, and so changes nothing. The error
 * tells: EINVAL if one watched mapping holds the range, ENOENT if not, and EAGAIN while an
 * unmapping call waits for its event to be read. */
static int probe(uintptr_t start, size_t size)
{
    struct uffdio_continue request = {.range = {start, size}};
    return ioctl(events, UFFDIO_CONTINUE, &request) < 0 ? errno : 0;
}

/* With that flag an ordinary user needs no privilege. A container that refuses the call can be
 * given the device instead. */
static int open_events(void)
{
    const int flags = O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY;
    int descriptor = (int)syscall(SYS_userfaultfd, flags);
    int device = descriptor < 0 ? open("/dev/userfaultfd", O_RDWR | O_CLOEXEC) : -1;
    if (device >= 0) {
        descriptor = ioctl(device, USERFAULTFD_IOC_NEW, flags);
        close(device);
    }
    return descriptor;
}

static void on_much_lost(uv_async_t *handle)
{
    (void)handle;
    verbs_watch_collect();
}

static void start_watching(void)
{
    events = open_events();
    if (events < 0)
        return;
    uv_async_init(rte_loop, &collector, on_much_lost);
    struct uffdio_api api = {
        .api = UFFD_API,
        .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                    UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_PAGEFAULT_FLAG_WP,
    };
    /* A kernel that does not know the probe says EINVAL of every page, even this one. */
    size_t page = (size_t)getpagesize();
    if (ioctl(events, UFFDIO_API, &api) < 0 ||
        probe((uintptr_t)&events / page * page, page) != ENOENT || !start_thread()) {
        close(events);
        events = -1;
    }
}

/* A range may span mappings, so one that fails is tried in halves. */
static bool is_watched(uintptr_t start, size_t size)
{
    int answer = probe(start, size);
    size_t page = (size_t)getpagesize();
    size_t half = size / 2 / page * page;
    if (answer == ENOENT && half > 0)
        return is_watched(start, half) && is_watched(start + half, size - half);
    return answer == EINVAL;
}

/* Nothing is ever write-protected, so in this mode no access faults and only events come. */
static bool subscribe(struct range range)
{
    struct uffdio_register request = {.range = {range.start, range.end - range.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(events, UFFDIO_REGISTER, &request) == 0;
}

/* Reads a line of /proc/self/maps. Returns whether the mapping is private and has no file. */
static bool parse_mapping(char *line, struct range *mapping)
{
    mapping->start = strtoul(line, &line, 16);
    mapping->end = strtoul(line + 1, &line, 16);
    const char *anonymous = "p 00000000 00:00 0 ";
    return strncmp(line + strlen(" rwx"), anonymous, strlen(anonymous)) == 0;
}

/* Watches the whole of each mapping that the range touches. Watching less would split one, and the
 * program could then not mremap it. */
static bool subscribe_mappings(struct range range)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    while (range.start < range.end && getline(&line, &capacity, maps) > 0) {
        struct range mapping;
        bool anonymous = parse_mapping(line, &mapping);
        if (mapping.end <= range.start)
            continue;
        if (!anonymous || mapping.start > range.start)
            break;
        if (probe(mapping.start, mapping.end - mapping.start) != EINVAL)
            lost(mapping.start, mapping.end); /* it may stand where a watched one was */
        if (!subscribe(mapping))
            break;
        range.start = mapping.end;
    }
    free(line);
    fclose(maps);
    return range.start >= range.end;
}

bool verbs_watch_open(verbs_loss_handler *handler)
{
    if (!lost)
        start_watching();
    lost = handler;
    return events >= 0;
}

bool verbs_watch(uintptr_t start, size_t size)
{
    /* Subscribing again changes nothing, and fails if the watcher is the program itself. */
    struct range range = {start, start + size};
    return is_watched(start, size) ? subscribe(range) : subscribe_mappings(range);
}

bool verbs_watch_holds(uintptr_t start, size_t size)
{
    return is_watched(start, size);
}

void verbs_watch_collect(void)
{
    struct range taken[LOSSES_MAX];
    pthread_mutex_lock(&mutex);
    size_t count = loss_count;
    memcpy(taken, losses, count * sizeof *taken);
    loss_count = lost_bytes = 0;
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < count; i++)
        lost(taken[i].start, taken[i].end);
}
