#include "mpi/io/two_phase.h"

#include "base/alloc.h"
#include "mpi/coll/schedule.h"
#include "mpi/io/agree.h"
#include "mpi/io/hints.h"

#include <string.h>

enum {
    /* Runs that are this long on average gain nothing from being gathered: within a host, where a
     * run costs a system call; and between hosts, where it costs a round trip or a lock. */
    LONG_RUN_HERE = 32 << 10,
    LONG_RUN = 1 << 20,
    /* Within a host, ranks read for themselves if sieving costs no more than this many copies. */
    SIEVE_WASTE = 8,
    SIEVED_RUN = 2 << 10,
    WORD_BITS = 64,
};

/* What a rank tells each of the others as a round begins. */
struct notice {
    int64_t pieces; /* in the hearer's window */
    int64_t next;   /* the offset of its first byte after this round, or INT64_MAX */
};

/* This rank's data in one window. */
struct share {
    int aggregator;
    int64_t size;
    struct places places;
};

struct exchange {
    int64_t width;
    int aggregators;
    int ranks;
    int64_t next;      /* the least offset that any rank has yet to move, or INT64_MAX */
    int64_t file_size; /* for a read */
    int64_t round_size;
    struct share *shares; /* in the order of their windows */
    struct notice *notices;

    /* An aggregator's. */
    int64_t origin; /* of its window */
    int64_t low;    /* the part of that, counted from there, which the round touches */
    int64_t high;
    struct places *theirs; /* by rank */
    char *window;
    uint64_t *bitmap;
};

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    for (int i = 0; i < exchange->aggregators; i++)
        places_free(&exchange->shares[i].places);
    for (int rank = 0; exchange->theirs && rank < exchange->ranks; rank++)
        places_free(&exchange->theirs[rank]);
    free(exchange->shares);
    free(exchange->notices);
    free(exchange->theirs);
    free(exchange->window);
    free(exchange->bitmap);
    free(exchange);
}

/* An aggregator's part. After an error it leaves the disk alone, but takes every step. */

static void measure_window(struct exchange *exchange)
{
    exchange->low = exchange->width;
    exchange->high = 0;
    for (int rank = 0; rank < exchange->ranks; rank++) {
        const struct places *places = &exchange->theirs[rank];
        if (places->count == 0)
            continue;
        exchange->low = least(exchange->low, places->items[0].offset - exchange->origin);
        exchange->high = greatest(exchange->high,
                                  piece_end(&places->items[places->count - 1]) - exchange->origin);
    }
}

static int write_window(const struct disk *disk, struct exchange *exchange)
{
    int64_t words = (exchange->high - 1) / WORD_BITS - exchange->low / WORD_BITS + 1;
    if (!exchange->bitmap)
        exchange->bitmap = xmalloc((size_t)(exchange->width / WORD_BITS + 1) * sizeof(uint64_t));
    memset(&exchange->bitmap[exchange->low / WORD_BITS], 0, (size_t)words * sizeof(uint64_t));
    for (int rank = 0; rank < exchange->ranks; rank++)
        places_mark(&exchange->theirs[rank], exchange->origin, exchange->bitmap);

    /* Any gaps are closed up, since the disk takes packed data. */
    struct places filled = {0};
    int64_t packed = exchange->low;
    for (int64_t first = exchange->low; first < exchange->high;) {
        int64_t size = bitmap_find(exchange->bitmap, first, exchange->high, false) - first;
        places_add(&filled, (struct piece){exchange->origin + first, size, .count = 1});
        if (packed < first)
            memmove(exchange->window + packed, exchange->window + first, (size_t)size);
        packed += size;
        first = bitmap_find(exchange->bitmap, first + size, exchange->high, true);
    }
    int error = disk_write(disk, &filled, exchange->window + exchange->low);
    places_free(&filled);
    return error;
}

static int read_window(const struct disk *disk, struct exchange *exchange)
{
    int64_t size = exchange->high - exchange->low;
    int64_t got = 0;
    int error = disk_read_run(disk, exchange->origin + exchange->low,
                              exchange->window + exchange->low, size, &got);
    if (!error && got < size)
        return failure(MPI_ERR_IO, "%.300s has shrunk while it was being read", disk->name);
    return error;
}

static void use_disk(struct transit *transit)
{
    struct errand *errand = &transit->errand;
    struct exchange *exchange = transit->exchange;
    if (errand->error || exchange->low >= exchange->high)
        return;
    errand_leave(errand);
    int error = transit->writing ? write_window(&errand->file->disk, exchange)
                                 : read_window(&errand->file->disk, exchange);
    errand_return(errand);
    errand_note(errand, error);
}

static void serve_window(struct transit *transit)
{
    struct exchange *exchange = transit->exchange;
    measure_window(exchange);
    if (!exchange->window && exchange->low < exchange->high)
        exchange->window = xmalloc((size_t)exchange->width);
    if (!transit->writing)
        use_disk(transit);
    for (int rank = 0; rank < exchange->ranks; rank++) {
        if (exchange->theirs[rank].count == 0)
            continue;
        struct span span = {exchange->window, 1,
                            places_layout(&exchange->theirs[rank], exchange->origin)};
        (transit->writing ? errand_receive : errand_send)(&transit->errand, rank, TAG_DATA, span);
        layout_release(span.layout);
    }
}

/* A round */

static void begin_round(struct errand *errand);

static void end_round(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    if (transit->writing)
        use_disk(transit);
    transit_advance(transit, transit->exchange->round_size);
    errand->next = begin_round;
    errand_yield(errand);
}

static void swap_data(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    struct exchange *exchange = transit->exchange;
    char *bytes = transit_bytes(transit, exchange->round_size);
    for (int i = 0; i < exchange->aggregators; i++) {
        const struct share *share = &exchange->shares[i];
        if (share->size > 0)
            (transit->writing ? errand_send : errand_receive)(
                errand, share->aggregator, TAG_DATA, span_of_bytes(bytes, (size_t)share->size));
        bytes = displace(bytes, share->size);
    }
    if (exchange->theirs)
        serve_window(transit);
    errand->next = end_round;
}

static void swap_places(struct errand *errand)
{
    struct exchange *exchange = transit_of(errand)->exchange;
    const struct notice *notices = errand->heard;
    exchange->next = INT64_MAX;
    for (int rank = 0; rank < exchange->ranks; rank++) {
        exchange->next = least(exchange->next, notices[rank].next);
        if (!exchange->theirs)
            continue;
        struct span span = places_expect(&exchange->theirs[rank], notices[rank].pieces);
        if (span.count > 0)
            errand_receive(errand, rank, TAG_PLACES, span);
    }
    for (int i = 0; i < exchange->aggregators; i++) {
        const struct share *share = &exchange->shares[i];
        if (share->size > 0)
            errand_send(errand, share->aggregator, TAG_PLACES, places_span(&share->places));
    }
    errand->next = swap_data;
}

static void begin_round(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    struct exchange *exchange = transit->exchange;
    if (exchange->next == INT64_MAX) {
        errand->next = transit->afterwards;
        return;
    }
    int64_t position = transit->position + transit->done;
    int64_t end = transit->position + transit->size;
    int64_t window = exchange->next / exchange->width;
    for (int i = 0; i < exchange->aggregators; i++, window++) {
        struct share *share = &exchange->shares[i];
        share->aggregator = errand->file->near[window % exchange->aggregators];
        share->size =
            view_search(&transit->view, position, end, (window + 1) * exchange->width) - position;
        view_places(&transit->view, position, share->size, &share->places);
        position += share->size;
        exchange->notices[share->aggregator].pieces = share->places.count;
        if (share->aggregator == errand->file->comm->rank)
            exchange->origin = window * exchange->width;
    }
    exchange->round_size = position - transit->position - transit->done;
    int64_t next = position < end ? view_offset(&transit->view, position) : INT64_MAX;
    for (int rank = 0; rank < exchange->ranks; rank++)
        exchange->notices[rank].next = next;
    errand_alltoall(errand, exchange->notices, sizeof *exchange->notices);
    errand->next = swap_places;
}

/* Beginning */

static void stop_at_end_of_file(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    transit->size = view_search(&transit->view, transit->position,
                                transit->position + transit->size, transit->exchange->file_size) -
                    transit->position;
    errand->next = begin_round;
}

static void begin_exchange(struct transit *transit, int64_t first)
{
    struct errand *errand = &transit->errand;
    const struct file *file = errand->file;
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){
        .width = hints_window(file),
        .aggregators = hints_aggregators(file),
        .ranks = file->comm->size,
        .next = first,
    };
    exchange->shares = xcalloc((size_t)exchange->aggregators, sizeof *exchange->shares);
    exchange->notices = xcalloc((size_t)exchange->ranks, sizeof *exchange->notices);
    for (int i = 0; i < exchange->aggregators; i++) {
        if (file->near[i] == file->comm->rank)
            exchange->theirs = xcalloc((size_t)exchange->ranks, sizeof *exchange->theirs);
    }
    transit->exchange = exchange;
    errand->next = begin_round;
    if (transit->writing)
        return;
    /* Every rank has made the call by now, so this size takes in what each wrote before it. */
    if (file->comm->rank == 0)
        errand_note(errand, disk_size(&file->disk, &exchange->file_size));
    agree(errand, &exchange->file_size, sizeof exchange->file_size, stop_at_end_of_file);
}

/* The ranks' footprints, added up. */
struct survey {
    struct footprint all;
    double spans;
    int ranks; /* that have data */
    bool interleaved;
};

static struct survey add_up(const struct footprint *prints, int count)
{
    struct survey survey = {.all = {.first = INT64_MAX, .ascends = true}};
    struct footprint *all = &survey.all;
    for (const struct footprint *print = prints; print < prints + count; print++) {
        if (print->size == 0)
            continue;
        survey.interleaved |= print->first < all->end;
        survey.spans += (double)(print->end - print->first);
        survey.ranks++;
        all->first = least(all->first, print->first);
        all->end = greatest(all->end, print->end);
        all->size += print->size;
        all->runs += print->runs;
        all->ascends &= print->ascends;
    }
    return survey;
}

static bool pays_to_gather(const struct file *file, bool writing, const struct survey *survey)
{
    const struct footprint *all = &survey->all;
    int64_t gathering = writing ? file->tuning.gather_writes : file->tuning.gather_reads;
    if (all->size == 0 || !all->ascends || all->end > INT64_MAX / 2 || file->atomic)
        return false;
    if (gathering != GATHER_IF_SCATTERED)
        return gathering == GATHER_ALWAYS;
    bool sparse = (all->end - all->first) / hints_window(file) > all->runs;
    if (survey->ranks < 2 || sparse)
        return false;

    int64_t run = all->size / all->runs;
    if (!file_is_on_one_host(file))
        return run < greatest(LONG_RUN, file->tuning.stripe_size);
    if (writing)
        return survey->interleaved && run < LONG_RUN_HERE;
    return survey->interleaved && run < SIEVED_RUN &&
           survey->spans > SIEVE_WASTE * (double)all->size;
}

static void choose_way(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    struct survey survey = add_up(errand->heard, errand->file->comm->size);
    if (pays_to_gather(errand->file, transit->writing, &survey))
        begin_exchange(transit, survey.all.first);
    else
        errand->next = transit_alone;
}

void transit_together(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    struct footprint print = {0};
    if (transit->size > 0)
        print = view_footprint(&transit->view, transit->position, transit->size);
    errand_allgather(errand, &print, sizeof print);
    errand->next = choose_way;
}
