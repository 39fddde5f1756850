/* Running under another launcher, over PMI-1. Each request is answered before the next. Once it
 * is open, a broken connection ends the process. */
#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "base/settings.h"
#include "control/pmi.h"
#include "control/segment.h"
#include "mpi/rte/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 4096
};

static struct {
    int socket;
    struct buffer in;
    struct pmi_line answer; /* points into in */
    char *space;
    size_t value_max;
    struct segment_head *head; /* NULL if this rank has no segment */
    int lent;                  /* the maker's descriptor, for the others to open, or -1 */
} pmi = {.lent = -1};

static _Noreturn void give_up(const char *what)
{
    log_say("the launcher's PMI-1 server %s (start the program with Skiff's mpirun)", what);
    _exit(EXIT_FAILURE);
}

static bool send_line(const char *line)
{
    for (size_t left = strlen(line); left > 0;) {
        ssize_t size = TEMP_FAILURE_RETRY(send(pmi.socket, line, left, MSG_NOSIGNAL));
        if (size < 0)
            return false;
        line += size;
        left -= (size_t)size;
    }
    return true;
}

static bool read_line(void)
{
    struct buffer *in = &pmi.in;
    for (in->size = 0; !in->size || in->data[in->size - 1] != '\n';) {
        ssize_t size =
            TEMP_FAILURE_RETRY(read(pmi.socket, buffer_reserve(in, READ_SIZE), READ_SIZE));
        if (size <= 0)
            return false;
        in->size += (size_t)size;
    }
    in->size--;
    pmi_parse(buffer_text(in), &pmi.answer);
    return true;
}

/* Returns whether the answer, which is then in pmi.answer, reports success. */
static PRINTF_LIKE(1, 2) bool ask(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (!send_line(line) || !read_line())
        give_up("has hung up");
    free(line);
    return pmi_number(&pmi.answer, "rc", 0) == 0;
}

static const char *get(const char *key)
{
    return ask("cmd=get kvsname=%s key=%s\n", pmi.space, key) ? pmi_field(&pmi.answer, "value")
                                                              : NULL;
}

/* Bytes go as hexadecimal, in as many values as the server's limit calls for. Each but the last
 * ends with a plus sign. */
static void put_bytes(const char *name, int rank, const char *bytes, size_t size)
{
    const size_t part_max = (pmi.value_max - 2) / 2;
    char hex[PMI_VALUE_MAX];
    for (int part = 0; size > 0; part++) {
        size_t part_size = min_size(size, part_max);
        sodium_bin2hex(hex, sizeof hex, (const unsigned char *)bytes, part_size);
        bytes += part_size;
        size -= part_size;
        if (!ask("cmd=put kvsname=%s key=skiff-%s-%d-%d value=%s%s\n", pmi.space, name, rank, part,
                 hex, size ? "+" : ""))
            give_up("would not store a value");
    }
}

/* Returns false if there is no such value. */
static bool find_bytes(const char *name, int rank, struct buffer *out)
{
    const char *rest = "+";
    for (int part = 0; *rest == '+'; part++) {
        char *key = xasprintf("skiff-%s-%d-%d", name, rank, part);
        const char *hex = get(key);
        free(key);
        size_t size = 0;
        if (!hex || sodium_hex2bin((unsigned char *)buffer_reserve(out, strlen(hex)), strlen(hex),
                                   hex, strlen(hex), NULL, &size, &rest) != 0)
            return false;
        out->size += size;
    }
    return true;
}

static void get_bytes_of(const char *name, int rank, struct buffer *out)
{
    if (!find_bytes(name, rank, out))
        give_up("has lost a value, or another rank is not a Skiff program");
}

static void barrier(void)
{
    if (!ask("cmd=barrier_in\n"))
        give_up("has failed a barrier");
}

static void name_job(void)
{
    host_random(&rte_self.name.job, sizeof rte_self.name.job);
    put_bytes("job", 0, (const char *)&rte_self.name.job, sizeof rte_self.name.job);
}

static void learn_job(void)
{
    struct buffer job = {0};
    get_bytes_of("job", 0, &job);
    rte_self.name.job = get_u64(&(struct reader){.data = job.data, .size = job.size});
    buffer_free(&job);
}

/* With no mapping, each rank counts as a node of its own. That costs collectives some speed; the
 * choice of BTL goes by the cards. */
static void learn_nodes(void)
{
    uint32_t count = 0;
    const char *mapping = get(PMI_MAPPING_KEY);
    struct node_run *runs =
        mapping ? pmi_parse_mapping(mapping, (uint32_t)rte_self.size, &count) : NULL;
    if (!runs) {
        count = (uint32_t)rte_self.size;
        runs = xcalloc(count, sizeof *runs);
        for (uint32_t rank = 0; rank < count; rank++)
            runs[rank] = (struct node_run){.node = rank, .count = 1};
    }
    source_set_nodes(runs, count);
    free(runs);
}

/* The ranks on this node, rising. The caller frees them. */
static uint32_t *list_local_ranks(void)
{
    uint32_t *ranks = xcalloc((size_t)rte_self.local_size, sizeof *ranks);
    uint32_t here = rte_node_of((int)rte_self.name.rank);
    for (int rank = 0, count = 0; count < rte_self.local_size; rank++) {
        if (rte_node_of(rank) == here)
            ranks[count++] = (uint32_t)rank;
    }
    return ranks;
}

/* Its whereabouts are u64 host identity, u32 pid and descriptor, and u64 device and inode. */
static void make_segment(const uint32_t *ranks)
{
    struct stat status;
    pmi.lent = segment_create(ranks, (uint32_t)rte_self.local_size);
    if (pmi.lent < 0 || fstat(pmi.lent, &status) < 0)
        return;
    struct buffer whereabouts = {0};
    put_u64(&whereabouts, host_identity());
    put_u32(&whereabouts, (uint32_t)getpid());
    put_u32(&whereabouts, (uint32_t)pmi.lent);
    put_u64(&whereabouts, status.st_dev);
    put_u64(&whereabouts, status.st_ino);
    put_bytes("segment", (int)rte_self.name.rank, whereabouts.data, whereabouts.size);
    buffer_free(&whereabouts);
}

/* In another pid namespace the number is some other process's, so the file is identified before it
 * is opened. */
static int open_segment(struct reader whereabouts)
{
    uint64_t host = get_u64(&whereabouts);
    uint32_t pid = get_u32(&whereabouts);
    uint32_t descriptor = get_u32(&whereabouts);
    uint64_t device = get_u64(&whereabouts);
    uint64_t inode = get_u64(&whereabouts);
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd/%u", pid, descriptor);
    int handle =
        !whereabouts.failed && host == host_identity() ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (handle < 0)
        return -1;
    struct stat status;
    bool right = fstat(handle, &status) == 0 && status.st_dev == device && status.st_ino == inode;
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    int file = right ? open(path, O_RDWR | O_CLOEXEC) : -1;
    close(handle);
    return file;
}

/* A maker of the first release says nothing, and then there is no segment. */
static void join_segment(uint32_t maker)
{
    struct buffer whereabouts = {0};
    int file = pmi.lent >= 0 ? fcntl(pmi.lent, F_DUPFD_CLOEXEC, 0)
               : find_bytes("segment", (int)maker, &whereabouts)
                   ? open_segment(reader_of(whereabouts.data, whereabouts.size))
                   : -1;
    buffer_free(&whereabouts);
    if (file < 0)
        return;
    pmi.head = segment_map_head(file);
    if (pmi.head)
        source_set_segment(file);
    else
        close(file);
}

/* One barrier spreads both the job's name and each host's segment. */
static void meet(void)
{
    uint32_t *ranks = list_local_ranks();
    if (rte_self.name.rank == 0)
        name_job();
    if (rte_self.local_size > 1 && rte_self.name.rank == ranks[0])
        make_segment(ranks);
    barrier();
    learn_job();
    if (rte_self.local_size > 1)
        join_segment(ranks[0]);
    free(ranks);
}

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : -1;
}

static int open_pmi(void)
{
    long rank = number_in("PMI_RANK");
    long size = number_in("PMI_SIZE");
    pmi.socket = (int)number_in("PMI_FD");
    if (rank < 0 || rank >= size || size > INT32_MAX)
        return failure(MPI_ERR_OTHER, "PMI_FD is set, but PMI_RANK and PMI_SIZE make no sense");
    if (fcntl(pmi.socket, F_SETFD, FD_CLOEXEC) < 0)
        return failure(MPI_ERR_OTHER, "the launcher's PMI_FD is not open (a wrapper must leave it "
                                      "so; or start the program with Skiff's mpirun)");
    rte_self.name.rank = (uint64_t)rank;
    rte_self.size = (int)size;

    if (!ask("cmd=init pmi_version=1 pmi_subversion=1\n") || !ask("cmd=get_maxes\n"))
        give_up("does not speak version 1.1");
    pmi.value_max = min_size((size_t)pmi_number(&pmi.answer, "vallen_max", 0), PMI_VALUE_MAX);
    if (pmi.value_max < 4 || !ask("cmd=get_my_kvsname\n") || !pmi_field(&pmi.answer, "kvsname"))
        give_up("has nowhere to store values");
    pmi.space = xstrdup(pmi_field(&pmi.answer, "kvsname"));
    ask("cmd=get_appnum\n");
    int appnum = pmi_number(&pmi.answer, "appnum", 0);
    rte_self.appnum = appnum > 0 ? appnum : 0;
    ask("cmd=get_universe_size\n");
    int universe_size = pmi_number(&pmi.answer, "size", 0);
    rte_self.universe_size = universe_size > 0 ? universe_size : rte_self.size;

    host_random(rte_self.key, sizeof rte_self.key);
    learn_nodes();
    meet();
    rte_self.crowded =
        setting_is_on(SETTING_CROWDED, rte_self.local_size > sysconf(_SC_NPROCESSORS_ONLN));
    return MPI_SUCCESS;
}

static void publish(const struct buffer *card, uint16_t tcp_port)
{
    (void)tcp_port;
    put_bytes("card", (int)rte_self.name.rank, card->data, card->size);
    barrier();

    /* Every rank has now attached, or never will. */
    if (pmi.lent >= 0)
        close(pmi.lent);
    pmi.lent = -1;
    for (int member = 0; pmi.head && member < rte_self.local_size; member++)
        segment_change(pmi.head, member, MEMBER_UNKNOWN, MEMBER_HANDSHAKE);
}

static void look_up(struct name name)
{
    struct buffer card = {0};
    get_bytes_of("card", (int)name.rank, &card);
    rte_listener.card(name, reader_of(card.data, card.size));
    buffer_free(&card);
}

static void leave(bool finalized)
{
    if (pmi.head)
        segment_change(pmi.head, segment_find(pmi.head, (uint32_t)rte_self.name.rank),
                       MEMBER_ATTACHED, MEMBER_EXITED);
    if (finalized && send_line("cmd=finalize\n"))
        read_line();
}

static void abort_job(int status, const char *cause)
{
    log_say("%s", cause);
    char *line = xasprintf("cmd=abort exitcode=%d\n", status);
    send_line(line);
    free(line);
}

const struct source source_pmi = {
    .open = open_pmi,
    .publish = publish,
    .lookup = look_up,
    .inquire = source_inquire_nobody,
    .notice = source_notice_by_log,
    .abort = abort_job,
    .exit = leave,
};
