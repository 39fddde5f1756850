#include "run/head/output.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/head/lines.h"
#include "run/kit/payload.h"
#include "run/tree/router.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    BACKLOG_MAX = 512 << 10,
    DEFAULT_WIDTH = 80,
};

#define ERASE_LINE "\r\033[K"

struct source {
    uint32_t node;
    struct name name;
    bool favoured; /* it may send once without credit, and has not yet */
    struct writer *writers[STREAM_COUNT];
    bool in_line[STREAM_COUNT];
};

static const char *const stream_names[STREAM_COUNT] = {"stdout", "stderr"};

static const struct options *options;
static const struct output_listener *owner;
static struct lines own_lines[STREAM_COUNT];
static struct lines *lines_of[STREAM_COUNT]; /* the same, if both streams go to one place */
static struct map sources;                   /* by name */
static struct map debts;                     /* by node: the u64 credit that it is owed */
static uint32_t window;
static uint64_t start_time;
static bool status_is_shown;
static bool withholding;

static size_t backlog(void)
{
    return sink_backlog(&own_lines[STREAM_OUT].sink) + sink_backlog(&own_lines[STREAM_ERROR].sink);
}

/* A daemon sends while it has any credit at all, so small debts can wait. */
static void repay(uint32_t node, uint64_t *debt)
{
    if (*debt < window / 2)
        return;
    put_u64(router_to_node(node, NODE_CREDIT), *debt);
    *debt = 0;
}

/* Returns whether others wait for one rank to finish its line. If so, it alone is heard. */
static bool favour_awaited(const struct lines *lines)
{
    struct source *source = lines_awaited(lines);
    if (source && !source->favoured) {
        source->favoured = true;
        put_name(router_to_node(source->node, NODE_FAVOUR), source->name);
    }
    return source != NULL;
}

static void regulate(void)
{
    bool was_withholding = withholding;
    withholding = backlog() >= BACKLOG_MAX;
    for (enum stream stream = 0; stream < STREAM_COUNT && backlog() < BACKLOG_MAX; stream++)
        withholding = favour_awaited(&own_lines[stream]) || withholding;
    if (withholding || !was_withholding)
        return;
    map_each(entry, &debts) {
        struct reader node = reader_of(entry->key, entry->key_size);
        repay(get_u32(&node), entry->value);
    }
}

static void on_wrote(struct sink *sink)
{
    regulate();
    if (sink->error)
        owner->failed(sink->error);
    if (output_is_flushed())
        owner->flushed();
}

static void owe(uint32_t node, size_t bytes)
{
    uint64_t *debt = map_get(&debts, &node, sizeof node);
    if (!debt)
        map_put(&debts, &node, sizeof node, debt = xcalloc(1, sizeof *debt));
    *debt += bytes;
    regulate();
    if (!withholding)
        repay(node, debt);
}

void output_init(const struct options *given, uint32_t credit,
                 const struct output_listener *listener)
{
    options = given;
    window = credit;
    owner = listener;
    start_time = host_now();
    lines_init(&own_lines[STREAM_OUT], STDOUT_FILENO, on_wrote);
    lines_init(&own_lines[STREAM_ERROR], STDERR_FILENO, on_wrote);

    struct stat out;
    struct stat error;
    bool together = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                    out.st_dev == error.st_dev && out.st_ino == error.st_ino;
    lines_of[STREAM_OUT] = &own_lines[STREAM_OUT];
    lines_of[STREAM_ERROR] = &own_lines[together ? STREAM_OUT : STREAM_ERROR];
}

/* A file is open only while it is written, so any number of ranks can have theirs. */
static char *write_to_file(uint32_t job_number, uint64_t rank, enum stream stream, int flags,
                           struct reader bytes)
{
    char *folder = xasprintf("%s/%u/rank.%" PRIu64, options->output_folder, job_number, rank);
    char *path = xasprintf("%s/%s", folder, stream_names[stream]);
    if (flags & O_CREAT)
        folder_make(folder, ACCESSPERMS);
    int file = open(path, O_WRONLY | O_CLOEXEC | flags, DEFFILEMODE);
    int result = file < 0 ? -errno : file_write(file, bytes.data, bytes.size);
    errno = -result;
    char *error = result ? xasprintf("cannot write %s: %m", path) : NULL;
    if (file >= 0)
        close(file);
    free(path);
    free(folder);
    return error;
}

char *output_prepare(uint32_t job_number, uint32_t size)
{
    /* The ranks may take all the processes that ulimit allows. */
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        worker_start(&lines_of[stream]->sink.worker);
    char *error = NULL;
    for (uint32_t rank = 0; options->output_folder && rank < size && !error; rank++) {
        for (enum stream stream = 0; stream < STREAM_COUNT && !error; stream++)
            error = write_to_file(job_number, rank, stream, O_CREAT | O_TRUNC, reader_of("", 0));
    }
    return error;
}

static void copy_to_file(uint32_t job_number, uint64_t rank, enum stream stream,
                         struct reader bytes)
{
    static bool failed;
    char *error = failed ? NULL : write_to_file(job_number, rank, stream, O_APPEND, bytes);
    if (error) {
        int cause = errno;
        failed = true;
        say("%s", error);
        owner->failed(cause);
    }
    free(error);
}

static void format_tag(struct buffer *tag, uint32_t job_number, uint64_t rank, enum stream stream)
{
    if (options->timestamp_output) {
        char text[64];
        time_t now = time(NULL);
        struct tm parts;
        buffer_append(tag, text,
                      strftime(text, sizeof text, "%a %b %e %T %Y", localtime_r(&now, &parts)));
    }
    if (options->tag_output)
        buffer_printf(tag, "[%u,%" PRIu64 "]", job_number, rank);
    if (options->tag_output || options->timestamp_output)
        buffer_printf(tag, "<%s>:", stream_names[stream]);
    if (options->prepend_rank)
        buffer_printf(tag, "[%" PRIu64 "] ", rank);
}

static void tag_lines(struct buffer *out, const struct buffer *tag, struct reader bytes,
                      bool *in_line)
{
    while (bytes.size) {
        const char *newline = memchr(bytes.data, '\n', bytes.size);
        size_t size = newline ? (size_t)(newline - bytes.data) + 1 : bytes.size;
        if (!*in_line)
            buffer_append(out, tag->data, tag->size);
        buffer_append(out, bytes.data, size);
        *in_line = !newline;
        bytes = reader_of(bytes.data + size, bytes.size - size);
    }
}

void output_take(const struct origin *origin, enum stream stream, struct reader bytes)
{
    struct name name = origin->name;
    struct source *source = map_get(&sources, &name, sizeof name);
    if (!source)
        map_put(&sources, &name, sizeof name, source = xcalloc(1, sizeof *source));
    source->node = origin->node;
    source->name = name;
    source->favoured = false;
    if (options->output_folder)
        copy_to_file(origin->job_number, name.rank, stream, bytes);

    struct buffer tag = {0};
    struct buffer tagged = {0};
    format_tag(&tag, origin->job_number, name.rank, stream);
    if (tag.size)
        tag_lines(&tagged, &tag, bytes, &source->in_line[stream]);
    /* A rank's two streams may share a line, as they would without mpirun. */
    bool shared = !tag.size && lines_of[stream] == lines_of[STREAM_OUT];
    struct writer **writer = &source->writers[shared ? STREAM_OUT : stream];
    if (!*writer)
        *writer = lines_open(lines_of[stream], source);
    enum showing showing = origin->alone && !tag.size  ? SHOW_NOW
                           : bytes.size % STREAM_BLOCK ? SHOW_SOON
                                                       : SHOW_WITH_REST;
    output_status(NULL);
    lines_write(*writer, tag.size ? tagged.data : bytes.data, tag.size ? tagged.size : bytes.size,
                showing);
    buffer_free(&tagged);
    buffer_free(&tag);
    owe(origin->node, bytes.size);
}

void output_end_of_rank(struct name name)
{
    struct source *source = map_remove(&sources, &name, sizeof name);
    for (enum stream stream = 0; source && stream < STREAM_COUNT; stream++) {
        if (source->writers[stream])
            lines_close(source->writers[stream]);
    }
    free(source);
    regulate();
}

bool output_is_flushed(void)
{
    return backlog() == 0;
}

static void say_after(const char *opening, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

static void say_after(const char *opening, const char *format, va_list arguments)
{
    char *text = xvasprintf(format, arguments);
    char *line = xasprintf("mpirun: %s%s\n", opening, text);
    output_status(NULL);
    lines_interject(lines_of[STREAM_ERROR], line);
    free(line);
    free(text);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_after("", format, arguments);
    va_end(arguments);
}

void trace(const char *format, ...)
{
    if (!options->verbose)
        return;
    char moment[32];
    snprintf(moment, sizeof moment, "[%.4f s] ", (double)(host_now() - start_time) / 1e9);
    va_list arguments;
    va_start(arguments, format);
    say_after(moment, format, arguments);
    va_end(arguments);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

unsigned output_width(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

void output_status(const char *text)
{
    struct lines *lines = lines_of[STREAM_ERROR];
    if (status_is_shown)
        sink_write(&lines->sink, ERASE_LINE, strlen(ERASE_LINE));
    status_is_shown = text && lines->terminal && !lines->line_is_open && !is_in_background();
    if (!status_is_shown)
        return;
    char *line = xasprintf("mpirun: %s", text);
    sink_write(&lines->sink, line, min_size(strlen(line), output_width(STDERR_FILENO) - 1));
    free(line);
}

void format_ranks(struct buffer *text, const uint32_t *ranks, size_t count)
{
    buffer_printf(text, count == 1 ? "rank " : "ranks ");
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        buffer_printf(text, "%s%u", first ? "," : "", ranks[first]);
        if (last > first)
            buffer_printf(text, "-%u", ranks[last]);
    }
}
