#include "mpi/io/hints.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Within a host a round costs little, and a window is better kept in the processor's cache. */
    WINDOW_SIZE = 4 << 20,
    WINDOW_SIZE_HERE = 1 << 20,
    NUMBER_MAX = 1 << 30,
    /* With fewer hosts than this, some have several, so that one may write while others gather. */
    AGGREGATORS_MIN = 4,
    PERMISSIONS = 0666,
    PERMISSIONS_MAX = 0777,
};

static const char gathering_names[][12] = {
    [GATHER_IF_SCATTERED] = "automatic",
    [GATHER_ALWAYS] = "enable",
    [GATHER_NEVER] = "disable",
};

static void read_number(const char *text, int base, int64_t most, int64_t *number)
{
    char *end = NULL;
    long long value = text ? strtoll(text, &end, base) : 0;
    if (value > 0 && value <= most && !*end)
        *number = value;
}

static void read_gathering(const struct info *info, const char *key, int64_t *gathering)
{
    const char *both = info_get(info, "collective_buffering");
    if (both && strcmp(both, "true") == 0)
        *gathering = GATHER_IF_SCATTERED;
    if (both && strcmp(both, "false") == 0)
        *gathering = GATHER_NEVER;
    const char *text = info_get(info, key);
    for (size_t i = 0; text && i < COUNT_OF(gathering_names); i++) {
        if (strcmp(text, gathering_names[i]) == 0)
            *gathering = (int64_t)i;
    }
}

void hints_read(const struct info *info, struct tuning *tuning)
{
    read_gathering(info, "romio_cb_read", &tuning->gather_reads);
    read_gathering(info, "romio_cb_write", &tuning->gather_writes);
    read_number(info_get(info, "cb_nodes"), 10, NUMBER_MAX, &tuning->aggregators);
    read_number(info_get(info, "cb_buffer_size"), 10, NUMBER_MAX, &tuning->buffer_size);
    read_number(info_get(info, "striping_unit"), 10, NUMBER_MAX, &tuning->stripe_size);
    read_number(info_get(info, "striping_factor"), 10, NUMBER_MAX, &tuning->stripe_count);
}

int hints_permissions(const struct info *info)
{
    int64_t permissions = PERMISSIONS;
    read_number(info_get(info, "file_perm"), 8, PERMISSIONS_MAX, &permissions);
    return (int)permissions;
}

/* Lustre takes a lock from one client to give it to another that writes the same stripe, or nearby
 * on the same server. So a window is whole stripes; and if their count is known it is one stripe,
 * and aggregators are so many that each keeps to its own servers, or to one. */

int64_t hints_window(const struct file *file)
{
    const struct tuning *tuning = &file->tuning;
    int64_t usual = file_is_on_one_host(file) ? WINDOW_SIZE_HERE : WINDOW_SIZE;
    int64_t width = tuning->buffer_size ? tuning->buffer_size : usual;
    if (!tuning->stripe_size)
        return width;
    return tuning->stripe_size *
           (tuning->stripe_count > 1 ? 1 : greatest(width / tuning->stripe_size, 1));
}

int hints_aggregators(const struct file *file)
{
    const struct tuning *tuning = &file->tuning;
    int64_t wanted =
        tuning->aggregators ? tuning->aggregators : greatest(file->near_hosts, AGGREGATORS_MIN);
    int64_t count = least(wanted, file->near_count);
    while (tuning->stripe_size && tuning->stripe_count % count && count % tuning->stripe_count)
        count--;
    return (int)count;
}

void hints_describe(const struct file *file, struct info *info)
{
    const struct tuning *tuning = &file->tuning;
    bool never = tuning->gather_reads == GATHER_NEVER && tuning->gather_writes == GATHER_NEVER;
    if (strlen(file->disk.name) < MPI_MAX_INFO_VAL)
        info_append(info, "filename", file->disk.name);
    info_append(info, "collective_buffering", never ? "false" : "true");
    info_append(info, "romio_cb_read", gathering_names[tuning->gather_reads]);
    info_append(info, "romio_cb_write", gathering_names[tuning->gather_writes]);
    info_set_number(info, "cb_nodes", hints_aggregators(file));
    info_set_number(info, "cb_buffer_size", hints_window(file));
    if (tuning->stripe_size)
        info_set_number(info, "striping_unit", tuning->stripe_size);
    if (tuning->stripe_count)
        info_set_number(info, "striping_factor", tuning->stripe_count);
    info_append(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);
    info_append(info, "skiff_file_access", file_is_near(file) ? "direct" : "forwarded");
}
