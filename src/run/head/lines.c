#include "run/head/lines.h"

#include "base/alloc.h"

#include <string.h>
#include <unistd.h>

enum {
    /* In milliseconds. Someone at a terminal is less patient than a file. */
    PROMPT_TIME = 50,
    FLOOR_TIME_ON_TERMINAL = 1000,
    FLOOR_TIME = 5000,

    LONG_LINE = 64 << 10, /* it is shown as it comes */
    HELD_MUCH = 2 << 20,
    HELD_MAX = 8 << 20, /* only the other stream of the awaited rank can hold so much */
};

struct writer {
    struct lines *lines;
    void *owner;
    struct buffer held;
    bool may_be_prompt; /* of the unfinished line at the end of held */
    bool is_prompt;
    bool closed;
    struct list link;
};

static void emit(struct lines *lines, const struct writer *writer, const char *bytes, size_t size)
{
    if (lines->line_is_open && (!writer || lines->floor != writer))
        sink_write(&lines->sink, "\n", 1);
    sink_write(&lines->sink, bytes, size);
    lines->line_is_open = bytes[size - 1] != '\n';
}

/* Writes the writer's whole lines, and perhaps the rest. The floor must be free, or its own. */
static void release(struct writer *writer, bool with_rest)
{
    struct lines *lines = writer->lines;
    struct buffer *held = &writer->held;
    const char *newline = held->size ? memrchr(held->data, '\n', held->size) : NULL;
    size_t size = newline ? (size_t)(newline - held->data) + 1 : 0;
    bool shows_rest = writer->is_prompt || held->size - size > LONG_LINE || lines->held > HELD_MUCH;
    if (writer->closed || (with_rest && shows_rest) || (lines->floor == writer && !newline))
        size = held->size;
    if (size) {
        emit(lines, writer, held->data, size);
        lines->floor = lines->line_is_open ? writer : NULL;
        lines->held -= size;
        buffer_drop_front(held, size);
    }
    if (held->size == 0) {
        buffer_free(held);
        list_remove(&writer->link);
    }
    if (writer->closed)
        lines->floor = NULL;
}

/* With the floor free, all whole lines go first, and then one writer may take it. */
static void release_all(struct lines *lines)
{
    timer_stop(lines->floor_timer);
    lines->floor_timer_runs = false;
    list_each_safe(writer, &lines->holding, struct writer, link) {
        release(writer, false);
        if (writer->closed)
            free(writer);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a closed writer has left the list */
    list_each_safe(writer, &lines->holding, struct writer, link) {
        if (!lines->floor)
            release(writer, true);
    }
}

static void start_timers(struct lines *lines, const struct writer *writer)
{
    if (writer && writer->may_be_prompt && writer->held.size && !lines->prompt_timer_runs) {
        timer_start(lines->prompt_timer, PROMPT_TIME);
        lines->prompt_timer_runs = true;
    }
    if (lines->floor && !list_empty(&lines->holding) && !lines->floor_timer_runs) {
        timer_start(lines->floor_timer, lines->terminal ? FLOOR_TIME_ON_TERMINAL : FLOOR_TIME);
        lines->floor_timer_runs = true;
    }
}

static bool has_news(const struct writer *writer)
{
    return writer->closed || writer->is_prompt ||
           memchr(writer->held.data, '\n', writer->held.size);
}

static void take_floor_away(struct lines *lines)
{
    lines->floor = NULL;
    release_all(lines);
}

static void on_floor_timer(void *context)
{
    struct lines *lines = context;
    bool wanted = lines->held > HELD_MUCH;
    list_each(writer, &lines->holding, struct writer, link)
        wanted = wanted || has_news(writer);
    /* A writer cannot finish its line while the reader is slow. */
    bool excused = lines->was_stalled || lines->sink.busy;
    lines->was_stalled = lines->sink.busy;
    lines->floor_timer_runs = false;
    if (wanted && !excused)
        take_floor_away(lines);
    start_timers(lines, NULL);
}

static void show_prompts(void *context)
{
    struct lines *lines = context;
    lines->prompt_timer_runs = false;
    list_each(writer, &lines->holding, struct writer, link)
        writer->is_prompt = writer->may_be_prompt;
    if (!lines->floor)
        release_all(lines);
    start_timers(lines, NULL);
}

void lines_init(struct lines *lines, int descriptor, void (*wrote)(struct sink *sink))
{
    *lines = (struct lines){.terminal = isatty(descriptor),
                            .holding = LIST_INIT(lines->holding),
                            .prompt_timer = timer_make(show_prompts, lines),
                            .floor_timer = timer_make(on_floor_timer, lines)};
    sink_init(&lines->sink, descriptor, wrote);
}

struct writer *lines_open(struct lines *lines, void *owner)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->lines = lines;
    writer->owner = owner;
    list_init(&writer->link);
    return writer;
}

void *lines_awaited(const struct lines *lines)
{
    return lines->floor && lines->held > HELD_MUCH ? lines->floor->owner : NULL;
}

void lines_write(struct writer *writer, const char *bytes, size_t size, enum showing showing)
{
    struct lines *lines = writer->lines;
    buffer_append(&writer->held, bytes, size);
    lines->held += size;
    writer->may_be_prompt = showing != SHOW_WITH_REST;
    writer->is_prompt = showing == SHOW_NOW;
    if (list_empty(&writer->link))
        list_append(&lines->holding, &writer->link);

    if (lines->floor == writer) {
        release(writer, showing == SHOW_NOW);
        if (!lines->floor)
            release_all(lines);
    } else if (!lines->floor) {
        release(writer, true);
    } else if (lines->held > HELD_MAX) {
        take_floor_away(lines);
    }
    start_timers(lines, writer);
}

void lines_close(struct writer *writer)
{
    struct lines *lines = writer->lines;
    bool had_floor = lines->floor == writer;
    writer->closed = true;
    if (had_floor || !lines->floor)
        release(writer, true);
    if (writer->held.size == 0)
        free(writer);
    if (had_floor)
        release_all(lines);
    start_timers(lines, NULL);
}

void lines_interject(struct lines *lines, const char *text)
{
    emit(lines, NULL, text, strlen(text));
    if (lines->floor) {
        take_floor_away(lines);
        start_timers(lines, NULL);
    }
}
