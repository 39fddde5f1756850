#include "run/head/output.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/head/lines.h"
#include "run/head/output_files.h"
#include "run/head/run.h"
#include "run/tree/router.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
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
    struct output_file files[STREAM_COUNT];
};

static const struct options *options;
static const struct output_listener *owner;
static struct lines own_lines[STREAM_COUNT];
static struct lines *lines_of[STREAM_COUNT]; /* the same, if both streams go to one place */
static struct map sources;                   /* by name */
static struct map debts;                     /* by node: the u64 credit that it is owed */
static uint32_t window;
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
    lines_init(&own_lines[STREAM_OUT], STDOUT_FILENO, on_wrote);
    lines_init(&own_lines[STREAM_ERROR], STDERR_FILENO, on_wrote);

    struct stat out;
    struct stat error;
    bool together = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                    out.st_dev == error.st_dev && out.st_ino == error.st_ino &&
                    (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY;
    lines_of[STREAM_OUT] = &own_lines[STREAM_OUT];
    lines_of[STREAM_ERROR] = &own_lines[together ? STREAM_OUT : STREAM_ERROR];
}

static char *create_files(struct origin origin)
{
    char *error = NULL;
    for (origin.stream = 0; origin.stream < STREAM_COUNT && !error; origin.stream++) {
        if (options->output.files[origin.stream])
            error = output_file_create(options->output.files[origin.stream], &origin);
    }
    return error;
}

char *output_prepare(uint32_t job_number, const struct order *order)
{
    /* The ranks may take all the processes that ulimit allows. */
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        worker_start(&lines_of[stream]->sink.worker);
    struct origin origin = {.job_number = job_number, .job_size = order->size};
    char *error = NULL;
    for (uint32_t i = 0; i < order->run_count; i++) {
        origin.node = order->runs[i].node;
        for (uint32_t j = 0; j < order->runs[i].count && !error; j++, origin.name.rank++)
            error = create_files(origin);
    }
    return error;
}

/* It takes a result of output_files.h. */
static void check_file(char *error)
{
    if (error && run_is_first_mention("output")) {
        int cause = errno;
        say("%s", error);
        owner->failed(cause);
    }
    free(error);
}

static void format_tag(struct buffer *tag, const struct origin *origin)
{
    const struct output_options *form = &options->output;
    if (form->timestamp)
        origin_expand(tag, "%d", origin);
    if (form->tag)
        origin_expand(tag, "[%j,%r]", origin);
    if (form->tag || form->timestamp)
        origin_expand(tag, "<%s>:", origin);
    if (form->prefix)
        origin_expand(tag, form->prefix, origin);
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

static void show(struct source *source, const struct origin *origin, bool is_tagged,
                 struct reader text, enum showing showing)
{
    /* A rank's two streams may share a line, as they would without mpirun. */
    struct lines *lines = lines_of[origin->stream];
    bool shared = !is_tagged && lines == lines_of[STREAM_OUT];
    struct writer **writer = &source->writers[shared ? STREAM_OUT : origin->stream];
    if (!*writer)
        *writer = lines_open(lines, source);
    output_status(NULL);
    lines_write(*writer, text.data, text.size, origin->alone && !is_tagged ? SHOW_NOW : showing);
}

/* A file that takes the place of mpirun's stream gets what that would. A copy has no tags. */
static void deliver(struct source *source, const struct origin *origin, struct reader bytes)
{
    enum stream stream = origin->stream;
    const char *file = options->output.files[stream];
    bool diverted = options->output.diverted[stream];
    struct buffer tag = {0};
    struct buffer tagged = {0};
    format_tag(&tag, origin);
    if (tag.size)
        tag_lines(&tagged, &tag, bytes, &source->in_line[stream]);
    struct reader text = tag.size ? reader_of(tagged.data, tagged.size) : bytes;
    if (file)
        check_file(
            output_file_write(&source->files[stream], file, origin, diverted ? text : bytes));
    if (!diverted)
        show(source, origin, tag.size, text,
             bytes.size % STREAM_BLOCK ? SHOW_SOON : SHOW_WITH_REST);
    buffer_free(&tagged);
    buffer_free(&tag);
}

void output_take(const struct origin *origin, struct reader bytes)
{
    struct name name = origin->name;
    struct source *source = map_get(&sources, &name, sizeof name);
    if (!source)
        map_put(&sources, &name, sizeof name, source = xcalloc(1, sizeof *source));
    source->node = origin->node;
    source->name = name;
    source->favoured = false;
    if (!options->output.only_rank || options->output.only_rank == name.rank + 1)
        deliver(source, origin, bytes);
    owe(origin->node, bytes.size);
}

void output_end_of_rank(struct name name)
{
    struct source *source = map_remove(&sources, &name, sizeof name);
    for (enum stream stream = 0; source && stream < STREAM_COUNT; stream++) {
        if (source->writers[stream])
            lines_close(source->writers[stream]);
        check_file(output_file_close(&source->files[stream]));
    }
    free(source);
    regulate();
}

void output_print(const char *text)
{
    output_status(NULL);
    lines_interject(lines_of[STREAM_OUT], text);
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
    snprintf(moment, sizeof moment, "[%.4f s] ", (double)(host_now() - this_run.start_time) / 1e9);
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
