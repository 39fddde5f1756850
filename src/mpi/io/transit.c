#include "mpi/io/transit.h"

#include "base/alloc.h"
#include "mpi/coll/schedule.h"

enum {
    BATCH_SIZE = 4 << 20,
    /* A call that does not block still moves this much itself, which is quicker than to wait. */
    PROMPT_SIZE = 64 << 10,
};

static bool is_one_run(const struct span *span)
{
    return block_is_run(&(struct block){.length = span->count, .layout = span->layout});
}

char *transit_bytes(struct transit *transit, int64_t size)
{
    const struct span *data = &transit->data;
    if (is_one_run(data))
        return displace(data->base, data->layout->true_lower_bound + transit->done);
    if (size > transit->staging_size) {
        free(transit->staging);
        transit->staging = xmalloc((size_t)size);
        transit->staging_size = size;
    }
    if (transit->writing)
        layout_pack(data->layout, data->base, (size_t)transit->done, (size_t)size,
                    transit->staging);
    return transit->staging;
}

void transit_advance(struct transit *transit, int64_t size)
{
    const struct span *data = &transit->data;
    if (!transit->writing && !is_one_run(data))
        layout_unpack(data->layout, data->base, (size_t)transit->done, (size_t)size,
                      transit->staging);
    transit->done += size;
}

void transit_clear(struct transit *transit)
{
    free(transit->staging);
    places_free(&transit->places);
}

static void choose_batch(struct errand *errand);

static void end_batch(struct transit *transit, int64_t moved)
{
    transit_advance(transit, moved);
    if (moved < transit->batch)
        transit->size = transit->done;
    transit->errand.next = choose_batch;
}

static void move_near(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    const struct disk *disk = &errand->file->disk;
    char *bytes = transit_bytes(transit, transit->batch);
    int64_t moved = transit->batch;
    errand_leave(errand);
    int error = transit->writing ? disk_write(disk, &transit->places, bytes)
                                 : disk_read(disk, &transit->places, bytes, &moved);
    errand_return(errand);
    errand_note(errand, error);
    end_batch(transit, error ? 0 : moved);
}

static void hear_of_batch(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    end_batch(transit, service_answer(errand, &transit->query));
}

static void move_far(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    service_move(errand, &transit->query, transit->writing, &transit->places,
                 span_of_bytes(transit_bytes(transit, transit->batch), (size_t)transit->batch));
    errand->next = hear_of_batch;
}

static void choose_batch(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    if (transit->done == transit->size) {
        if (transit->locked)
            service_unlock(errand, &transit->lock);
        errand->next = transit->afterwards;
        return;
    }
    /* Batches of one long run meet at multiples of their size, and so never within a page. */
    int64_t position = transit->position + transit->done;
    transit->batch = transit->size - transit->done;
    if (transit->batch > BATCH_SIZE) {
        bool one_run = transit->view.tile->layout.dense;
        int64_t offset = one_run ? view_offset(&transit->view, position) : 0;
        transit->batch = BATCH_SIZE - offset % BATCH_SIZE;
    }
    view_places(&transit->view, position, transit->batch, &transit->places);
    errand->next = file_is_near(errand->file) ? move_near : move_far;
    if (transit->size > PROMPT_SIZE)
        errand_yield(errand);
}

void transit_alone(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    errand->next = choose_batch;
    if (!errand->file->atomic || transit->size == 0)
        return;
    struct footprint print = view_footprint(&transit->view, transit->position, transit->size);
    service_ask(errand, &transit->lock, transit->writing ? ORDER_LOCK_EXCLUSIVE : ORDER_LOCK_SHARED,
                print.first, print.end);
    transit->locked = true;
}
