/* Times one-sided operations between two ranks, in plain MPI and in the manner of measure.h.
 *
 * The leader is the origin. It holds a shared lock on an allocated window, and flushes what it
 * starts, while the target waits in MPI. The pair must be all of its communicator. */
#pragma once

#include "measure.h"

enum access {
    ACCESS_PUT,
    ACCESS_GET,
    ACCESS_ATOMIC, /* a fetch-and-add of one, whose size is ATOMIC_BYTES */
};

enum {
    ATOMIC_BYTES = sizeof(int64_t)
};

/* An operation may take less time than reading the clock, so a sample is the mean of as many as
 * take this long. */
static const double access_sample_seconds = 2e-6;

struct access_trial {
    struct pair *pair;
    enum access access;
    struct payloads payloads; /* with a place for each operation between two flushes */
    struct payloads exposed;  /* the same, but the places are the window's */
    MPI_Win window;
    int64_t operations; /* that the leader has made */
};

/* Its size is in whole pages, since MPICH 4 misplaces the data of some other sizes. */
static inline MPI_Win window_for(const struct pair *pair, struct payloads *exposed)
{
    MPI_Aint size = ((MPI_Aint)exposed->size * exposed->places / PAGE_BYTES + 1) * PAGE_BYTES;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(size, 1, MPI_INFO_NULL, pair->comm, &exposed->in, &window);
    memset(exposed->in, 0, (size_t)size);
    return window;
}

static inline void access_start(const struct access_trial *trial, int place)
{
    static const int64_t one = 1;
    int target = trial->pair->peer;
    int size = trial->payloads.size;
    MPI_Aint at = (MPI_Aint)place * size;
    if (trial->access == ACCESS_PUT)
        MPI_Put(trial->payloads.out, size, MPI_BYTE, target, at, size, MPI_BYTE, trial->window);
    else if (trial->access == ACCESS_GET)
        MPI_Get(trial->payloads.in + at, size, MPI_BYTE, target, at, size, MPI_BYTE, trial->window);
    else
        MPI_Fetch_and_op(&one, trial->payloads.in + at, MPI_INT64_T, target, 0, MPI_SUM,
                         trial->window);
}

static inline void access_sample(struct access_trial *trial, int flushes, int count,
                                 double *samples)
{
    int places = trial->payloads.places;
    double before = MPI_Wtime();
    for (int sample = 0; sample < count; sample++) {
        for (int flush = 0; flush < flushes; flush++) {
            access_start(trial, 0);
            for (int place = 1; place < places; place++)
                access_start(trial, place);
            MPI_Win_flush(trial->pair->peer, trial->window);
        }
        double now = MPI_Wtime();
        samples[sample] = (now - before) / flushes / places;
        before = now;
    }
    trial->operations += (int64_t)count * flushes * places;
}

static inline void access_check(struct access_trial *trial)
{
    struct pair *pair = trial->pair;
    int places = trial->payloads.places;
    pair_agree(pair, 1);
    if (!pair->leads && trial->access == ACCESS_PUT) {
        MPI_Win_sync(trial->window);
        payloads_check(&trial->exposed, pair);
        MPI_Win_sync(trial->window);
    }
    if (pair->leads && trial->access == ACCESS_GET)
        payloads_check(&trial->payloads, pair);
    for (int place = 0; pair->leads && trial->access == ACCESS_ATOMIC && place < places; place++) {
        int64_t expected = trial->operations - places + place;
        pair->corrupt |=
            memcmp(payloads_place(&trial->payloads, place), &expected, ATOMIC_BYTES) != 0;
    }
}

/* Seconds for an operation, with a flush after each so many. */
static inline struct latency measure_access(struct pair *pair, enum access access, int size,
                                            int between_flushes, double seconds)
{
    struct payloads payloads = payloads_make(pair, size, cut_window(between_flushes, size));
    struct access_trial trial = {pair, access, payloads, payloads, MPI_WIN_NULL, 0};
    trial.window = window_for(pair, &trial.exposed);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, trial.window);
    for (int place = 0; access == ACCESS_GET && place < payloads.places; place++)
        memcpy(payloads_place(&trial.exposed, place), payloads.out, (size_t)size);
    MPI_Win_sync(trial.window);

    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    int flushes = 1;
    double start = MPI_Wtime();
    for (int count = SAMPLES_MIN; (count = pair_agree(pair, count));) {
        if (pair->leads)
            access_sample(&trial, flushes, count, samples + done);
        access_check(&trial);
        done += count;
        double flush_seconds = samples[done - 1] * payloads.places;
        if (flush_seconds > 0 && flush_seconds * flushes < access_sample_seconds / 2)
            flushes = (int)(access_sample_seconds / flush_seconds);
        count = next_batch(done, MPI_Wtime() - start, seconds);
    }

    MPI_Win_unlock_all(trial.window);
    MPI_Win_free(&trial.window);
    struct latency result = latency_of(samples, done);
    free(samples);
    payloads_free(&payloads);
    return result;
}
