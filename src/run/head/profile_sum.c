#include "run/head/profile_sum.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    CALLS_SHOWN = 10,
    CULPRITS_SHOWN = 3,
    /* A delay is worth a word from this part of the waiter's time. */
    DELAY_DIVISOR = 50,
    JSON_FORMAT = 1,
};

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds * 1e-9;
}

static int by_job_and_rank(const void *first, const void *second)
{
    const struct rank_profile *a = *(struct rank_profile *const *)first;
    const struct rank_profile *b = *(struct rank_profile *const *)second;
    if (a->job_number != b->job_number)
        return a->job_number < b->job_number ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* A rank that waits for a late one is late in turn, and is not to blame for that. */
static void blame_peers(const struct profile_sum *sum, const struct rank_profile *waiter)
{
    map_each(entry, &waiter->profile.tables[PROFILE_PEERS]) {
        struct rank_profile *peer = map_get(&sum->by_name, entry->key, entry->key_size);
        uint64_t waited = ((const struct tally *)entry->value)->amount;
        if (peer && waited > peer->profile.in_mpi + waiter->profile.elapsed / DELAY_DIVISOR)
            peer->delay = max_size(peer->delay, waited - peer->profile.in_mpi);
    }
}

void profile_sum_up(struct profile_sum *sum)
{
    sum->ranks = xcalloc(sum->by_name.count + 1, sizeof(void *));
    map_each(entry, &sum->by_name) {
        struct rank_profile *rank = sum->ranks[sum->count++] = entry->value;
        sum->total.elapsed += rank->profile.elapsed;
        sum->total.in_mpi += rank->profile.in_mpi;
        for (int i = 0; i < PROFILE_PEERS; i++) {
            map_each(row, &rank->profile.tables[i])
                tally_add(&sum->total.tables[i], row->key, row->key_size,
                          *(const struct tally *)row->value);
        }
        blame_peers(sum, rank);
    }
    qsort(sum->ranks, sum->count, sizeof(void *), by_job_and_rank);
}

/* The screen */

static const char outside_mpi[] = "Outside MPI";
static const char in_mpi[] = "In MPI";

static uint64_t time_in(const struct profile *profile, const char *row)
{
    if (row == outside_mpi || row == in_mpi)
        return row == in_mpi ? profile->in_mpi : profile->elapsed - profile->in_mpi;
    const struct tally *tally = map_get(&profile->tables[PROFILE_CALLS], row, strlen(row));
    return tally ? tally->amount : 0;
}

/* A spawned rank is written JOB.RANK. */
static void write_rank(struct buffer *out, const struct rank_profile *rank, int width)
{
    char text[32];
    int size = rank->job_number > 1 ? snprintf(text, sizeof text, "%u.", rank->job_number) : 0;
    snprintf(text + size, sizeof text - (size_t)size, "%u", rank->rank);
    buffer_printf(out, "%*s", width, text);
}

static void write_mean(const struct profile_sum *sum, struct buffer *out, uint64_t time)
{
    buffer_printf(out, " %5.1f%% %9.3f", 100 * seconds(time) / seconds(sum->total.elapsed + 1),
                  seconds(time) / (double)sum->count);
}

static void write_row(const struct profile_sum *sum, struct buffer *out, const char *row,
                      const struct tally *calls)
{
    const struct rank_profile *extremes[] = {sum->ranks[0], sum->ranks[0]};
    for (size_t i = 1; i < sum->count; i++) {
        uint64_t time = time_in(&sum->ranks[i]->profile, row);
        if (time < time_in(&extremes[0]->profile, row))
            extremes[0] = sum->ranks[i];
        if (time > time_in(&extremes[1]->profile, row))
            extremes[1] = sum->ranks[i];
    }
    if (calls)
        buffer_printf(out, "  %-21s %10" PRIu64, row, calls->count);
    else
        buffer_printf(out, "%-34s", row);
    write_mean(sum, out, time_in(&sum->total, row));
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        buffer_printf(out, " %8.3f ", seconds(time_in(&extremes[i]->profile, row)));
        write_rank(out, extremes[i], 4);
    }
    buffer_printf(out, "\n");
}

static void write_times(const struct profile_sum *sum, struct buffer *out)
{
    buffer_printf(out, "%34s %6s %9s %8s %4s %8s %4s\n", "calls", "share", "mean s", "least",
                  "rank", "most", "rank");
    write_row(sum, out, outside_mpi, NULL);
    write_row(sum, out, in_mpi, NULL);
    const struct map_entry **calls = tally_sort(&sum->total.tables[PROFILE_CALLS]);
    struct tally rest = {0};
    for (size_t i = 0; calls[i]; i++) {
        const struct tally *tally = calls[i]->value;
        if (i < CALLS_SHOWN) {
            write_row(sum, out, calls[i]->key, tally);
        } else {
            rest.count += tally->count;
            rest.amount += tally->amount;
        }
    }
    free(calls);
    if (!rest.count)
        return;
    buffer_printf(out, "  %-21s %10" PRIu64, "all others", rest.count);
    write_mean(sum, out, rest.amount);
    buffer_printf(out, "\n");
}

static int by_falling_delay(const void *first, const void *second)
{
    const struct rank_profile *a = *(struct rank_profile *const *)first;
    const struct rank_profile *b = *(struct rank_profile *const *)second;
    return a->delay != b->delay ? (a->delay < b->delay ? 1 : -1) : by_job_and_rank(first, second);
}

static void write_culprits(const struct profile_sum *sum, struct buffer *out)
{
    struct rank_profile **ranks = xmemdup(sum->ranks, (sum->count + 1) * sizeof(void *));
    qsort(ranks, sum->count, sizeof(void *), by_falling_delay);
    size_t count = 0;
    for (; ranks[count] && ranks[count]->delay; count++) {
        const struct rank_profile *rank = ranks[count];
        if (count >= CULPRITS_SHOWN)
            continue;
        buffer_printf(out, "Rank ");
        write_rank(out, rank, 0);
        buffer_printf(out, " on %s kept others waiting, for up to %.3f s\n", rank->host,
                      seconds(rank->delay));
    }
    if (count > CULPRITS_SHOWN)
        buffer_printf(out, "%zu more kept others waiting for less\n", count - CULPRITS_SHOWN);
    if (!count && sum->count > 1)
        buffer_printf(out, "No rank stands out as having kept the others waiting\n");
    free(ranks);
}

static void write_transports(const struct profile_sum *sum, struct buffer *out)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    const struct map_entry **rows = tally_sort(&sum->total.tables[PROFILE_TRANSPORTS]);
    for (size_t i = 0; rows[i]; i++) {
        const struct tally *sent = rows[i]->value;
        double size = (double)sent->amount;
        size_t unit = 0;
        for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
            size /= 1024;
        buffer_printf(out, "Sent by %s: %.*f %s in %" PRIu64 " message%s\n", rows[i]->key, unit > 0,
                      size, units[unit], sent->count, sent->count == 1 ? "" : "s");
    }
    free(rows);
}

void profile_sum_write_screen(const struct profile_sum *sum, struct buffer *out)
{
    size_t unfinished = 0;
    for (size_t i = 0; i < sum->count; i++)
        unfinished += !sum->ranks[i]->profile.final;
    buffer_printf(out, "profile of %zu rank%s, over a mean of %.3f s\n", sum->count,
                  sum->count == 1 ? "" : "s", seconds(sum->total.elapsed) / (double)sum->count);
    write_times(sum, out);
    write_culprits(sum, out);
    write_transports(sum, out);
    if (unfinished)
        buffer_printf(out, "%zu did not finalize, so the end of the run is missing\n", unfinished);
}

/* JSON */

static void write_string(struct buffer *out, const char *text)
{
    buffer_printf(out, "\"");
    for (; *text; text++) {
        bool plain = (unsigned char)*text >= ' ' && *text != '"' && *text != '\\';
        buffer_printf(out, plain ? "%c" : "\\u%04x", *text);
    }
    buffer_printf(out, "\"");
}

static void write_table(struct buffer *out, const struct profile *profile, enum profile_table table)
{
    const struct map_entry **rows = tally_sort(&profile->tables[table]);
    buffer_printf(out, ", \"%s\": {", table == PROFILE_CALLS ? "calls" : "sent");
    for (size_t i = 0; rows[i]; i++) {
        const struct tally *tally = rows[i]->value;
        buffer_printf(out, "%s", i ? ", " : "");
        write_string(out, rows[i]->key);
        if (table == PROFILE_CALLS)
            buffer_printf(out, ": {\"count\": %" PRIu64 ", \"seconds\": %.9f}", tally->count,
                          seconds(tally->amount));
        else
            buffer_printf(out, ": {\"messages\": %" PRIu64 ", \"bytes\": %" PRIu64 "}",
                          tally->count, tally->amount);
    }
    buffer_printf(out, "}");
    free(rows);
}

static void write_members(struct buffer *out, const struct profile *profile)
{
    buffer_printf(out, "\"seconds\": %.9f, \"mpi_seconds\": %.9f", seconds(profile->elapsed),
                  seconds(profile->in_mpi));
    write_table(out, profile, PROFILE_CALLS);
    write_table(out, profile, PROFILE_TRANSPORTS);
}

void profile_sum_write_json(const struct profile_sum *sum, struct buffer *out)
{
    buffer_printf(out, "{\"format\": %d,\n \"total\": {", JSON_FORMAT);
    write_members(out, &sum->total);
    buffer_printf(out, "},\n \"ranks\": [");
    for (size_t i = 0; i < sum->count; i++) {
        const struct rank_profile *rank = sum->ranks[i];
        buffer_printf(out, "%s\n  {\"job\": %u, \"rank\": %u, \"host\": ", i ? "," : "",
                      rank->job_number, rank->rank);
        write_string(out, rank->host);
        buffer_printf(out, ", \"finalized\": %s, \"delay_seconds\": %.9f, ",
                      rank->profile.final ? "true" : "false", seconds(rank->delay));
        write_members(out, &rank->profile);
        buffer_printf(out, "}");
    }
    buffer_printf(out, "]}\n");
}
