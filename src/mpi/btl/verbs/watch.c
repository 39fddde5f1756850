#include "mpi/btl/verbs/watch.h"

#include "base/compiler.h"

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
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOSSES_MAX = 64,
};

struct range {
    uintptr_t start;
    uintptr_t end;
};

static bool tried;
static int events = -1;
static struct uffdio_range unwatched_page;
static struct range known; /* the private, anonymous mappings that were watched last */

/* An unmapping call waits until its event has been read, so whoever holds this must not free. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct range losses[LOSSES_MAX];
static size_t loss_count;

static void record(const struct uffd_msg *event)
{
    struct range loss = {event->arg.remove.start, event->arg.remove.end};
    if (event->event == UFFD_EVENT_REMAP)
        loss = (struct range){event->arg.remap.from, event->arg.remap.from + event->arg.remap.len};
    if (loss_count < LOSSES_MAX) {
        losses[loss_count++] = loss;
        return;
    }
    struct range *last = &losses[LOSSES_MAX - 1];
    *last = (struct range){min_size(last->start, loss.start), max_size(last->end, loss.end)};
}

/* It lasts as long as the process. Closing the descriptor would not end the watch while a forked
 * child had a copy, and munmap would then wait for ever. */
static void *read_events(void *unused)
{
    (void)unused;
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

static void start_watching(void)
{
    events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (events < 0)
        return;
    size_t size = (size_t)getpagesize();
    void *page = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unwatched_page = (struct uffdio_range){(uintptr_t)page, size};
    struct uffdio_api api = {
        .api = UFFD_API,
        .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                    UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_PAGEFAULT_FLAG_WP,
    };
    if (page == MAP_FAILED || ioctl(events, UFFDIO_API, &api) < 0 || !start_thread()) {
        close(events);
        events = -1;
    }
}

/* Reads a line of /proc/self/maps. Returns whether the mapping is private and has no file. */
static bool parse_mapping(char *line, struct range *mapping)
{
    mapping->start = strtoul(line, &line, 16);
    mapping->end = strtoul(line + 1, &line, 16);
    const char *anonymous = "p 00000000 00:00 0 ";
    return strncmp(line + strlen(" rwx"), anonymous, strlen(anonymous)) == 0;
}

/* Widens a range to the whole of its mappings. Watching less would split one, and the program could
 * then not mremap it. Returns false unless they are all private and anonymous. */
static bool widen(struct range *range)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    struct range covered = {range->start, range->start};
    char *line = NULL;
    size_t capacity = 0;
    while (covered.end < range->end && getline(&line, &capacity, maps) > 0) {
        struct range mapping;
        bool anonymous = parse_mapping(line, &mapping);
        if (mapping.end <= covered.end)
            continue;
        if (!anonymous || mapping.start > covered.end)
            break;
        covered = (struct range){min_size(covered.start, mapping.start), mapping.end};
    }
    free(line);
    fclose(maps);
    if (covered.end < range->end)
        return false;
    *range = covered;
    return true;
}

bool verbs_watch(uintptr_t start, size_t size)
{
    if (!tried)
        start_watching();
    tried = true;
    struct range range = {start, start + size};
    bool is_known = known.start <= range.start && range.end <= known.end;
    if (events < 0 || (!is_known && !widen(&range)))
        return false;

    /* Nothing is ever write-protected, so in this mode no access faults and only events come. */
    struct uffdio_register request = {.range = {range.start, range.end - range.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    if (ioctl(events, UFFDIO_REGISTER, &request) < 0)
        return false;
    if (!is_known)
        known = range;
    return true;
}

bool verbs_watch_collect(void (*lost)(uintptr_t start, uintptr_t end))
{
    if (events < 0)
        return true;
    /* An address is free for another thread to map before its event has been read. Meanwhile the
     * kernel refuses any request with EAGAIN. */
    struct uffdio_writeprotect nothing = {.range = unwatched_page};
    bool settled = ioctl(events, UFFDIO_WRITEPROTECT, &nothing) == 0 || errno != EAGAIN;

    struct range taken[LOSSES_MAX];
    pthread_mutex_lock(&mutex);
    size_t count = loss_count;
    memcpy(taken, losses, count * sizeof *taken);
    loss_count = 0;
    pthread_mutex_unlock(&mutex);

    for (size_t i = 0; i < count; i++) {
        if (taken[i].start < known.end && known.start < taken[i].end)
            known = (struct range){0};
        lost(taken[i].start, taken[i].end);
    }
    return settled;
}
