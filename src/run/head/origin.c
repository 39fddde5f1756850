#include "run/head/origin.h"

#include "base/host.h"
#include "run/head/run.h"

#include <string.h>
#include <time.h>

static uint32_t place_among_hosts(uint32_t node)
{
    uint32_t place = 0;
    while (place < this_run.pool.offer_count && this_run.pool.offer[place] != node)
        place++;
    return place;
}

static void append_date(struct buffer *out)
{
    char text[64];
    time_t now = time(NULL);
    struct tm parts;
    buffer_append(out, text,
                  strftime(text, sizeof text, "%a %b %e %T %Y", localtime_r(&now, &parts)));
}

static void append_field(struct buffer *out, char letter, const struct origin *origin)
{
    uint32_t rank = (uint32_t)origin->name.rank;
    switch (letter) {
    case 'r':
        buffer_printf(out, "%u", rank);
        break;
    case 'R':
        buffer_printf(out, "%0*u", snprintf(NULL, 0, "%u", origin->job_size), rank);
        break;
    case 'j':
    case 'g':
        buffer_printf(out, "%u", origin->job_number - (letter == 'g'));
        break;
    case 'h':
        buffer_printf(out, "%s", this_run.pool.nodes[origin->node].name);
        break;
    case 'p':
        buffer_printf(out, "%u", place_among_hosts(origin->node));
        break;
    case 's':
        buffer_printf(out, origin->stream == STREAM_OUT ? "stdout" : "stderr");
        break;
    case 'i':
        buffer_printf(out, "%u", origin->pid);
        break;
    case 't':
        buffer_printf(out, "%u", (uint32_t)((host_now() - this_run.start_time) / 1000000000));
        break;
    case 'd':
        append_date(out);
        break;
    default:
        put_u8(out, '%');
    }
}

void origin_expand(struct buffer *out, const char *pattern, const struct origin *origin)
{
    for (const char *field = NULL; (field = strchr(pattern, '%')); pattern = field + 2) {
        buffer_append(out, pattern, (size_t)(field - pattern));
        append_field(out, field[1], origin);
    }
    buffer_append(out, pattern, strlen(pattern));
}
