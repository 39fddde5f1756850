/* Times the link between two ranks, in plain MPI. Both ranks make the same calls.
 *
 * The leader sizes each batch to the time that is left and tells the follower, so a measure ends on
 * time on any link and the timed loops hold nothing but messages. Results are the leader's.
 * Payloads are checked between batches. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TAG_DATA = 1,
    TAG_CONTROL = 2,
    PAGE_BYTES = 4096,
    SAMPLES_MIN = 3,
    SAMPLES_MAX = 1 << 18,
    WINDOW_MAX = 1024,
    WINDOW_BYTES = 16 << 20, /* a window of large messages is cut to this */
};

struct pair {
    MPI_Comm comm;
    int peer;
    bool leads;
    int error;    /* the first that MPI returned. From then on, measures do nothing */
    bool corrupt; /* this rank received a wrong byte */
};

/* Seconds, one way. */
struct latency {
    double minimum;
    double median;
    double p99;
    int samples;
};

static inline int world_rank(void)
{
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int world_size(void)
{
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

/* Ranks 0 and 1 of the world, as one of them sees it. */
static inline struct pair world_pair(void)
{
    return (struct pair){.comm = MPI_COMM_WORLD, .peer = !world_rank(), .leads = !world_rank()};
}

/* Returns zeroed, page-aligned memory for free(), or ends the job. */
static inline void *allocate(size_t size)
{
    void *memory = aligned_alloc(PAGE_BYTES, (size / PAGE_BYTES + 1) * PAGE_BYTES);
    if (!memory) {
        fprintf(stderr, "no memory for %zu bytes\n", size);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        abort();
    }
    return memset(memory, 0, size);
}

static inline int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* It sorts the values. */
static inline double median_of(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

static inline struct latency latency_of(double *samples, int count)
{
    double median = median_of(samples, count);
    return (struct latency){samples[0], median, samples[count * 99 / 100], count};
}

static inline bool pair_note(struct pair *pair, int error)
{
    if (pair->error == MPI_SUCCESS)
        pair->error = error;
    return pair->error == MPI_SUCCESS;
}

/* A message that has no zero byte, differs by size and direction, and has no short period. */
static inline unsigned char *payload_make(size_t size, bool from_leader)
{
    unsigned char *bytes = allocate(size);
    for (size_t at = 0; at < size; at++)
        bytes[at] = (unsigned char)((uint32_t)(at + size + from_leader) * 2654435761U >> 24 | 1);
    return bytes;
}

struct payloads {
    int size;
    int places;
    unsigned char *out;
    unsigned char *expected;
    unsigned char *in; /* that many places for a message */
};

static inline struct payloads payloads_make(const struct pair *pair, int size, int places)
{
    return (struct payloads){size, places, payload_make((size_t)size, pair->leads),
                             payload_make((size_t)size, !pair->leads),
                             allocate((size_t)size * (size_t)places)};
}

static inline unsigned char *payloads_place(const struct payloads *payloads, int place)
{
    return payloads->in + (size_t)place * (size_t)payloads->size;
}

/* It clears what came, so that the next check needs new messages. */
static inline void payloads_check(const struct payloads *payloads, struct pair *pair)
{
    size_t size = (size_t)payloads->size;
    for (int place = 0; place < payloads->places && pair->error == MPI_SUCCESS; place++) {
        pair->corrupt |= memcmp(payloads_place(payloads, place), payloads->expected, size) != 0;
        memset(payloads_place(payloads, place), 0, size);
    }
}

static inline void payloads_free(struct payloads *payloads)
{
    free(payloads->out);
    free(payloads->expected);
    free(payloads->in);
}

/* Gives both ranks the leader's number, or 0 after an error. The answer shows that the follower
 * has finished checking, and is ready to be timed. */
static inline int pair_agree(struct pair *pair, int number)
{
    MPI_Comm comm = pair->comm;
    if (pair->leads && pair->error == MPI_SUCCESS)
        pair_note(pair, MPI_Send(&number, 1, MPI_INT, pair->peer, TAG_CONTROL, comm));
    if (pair->error == MPI_SUCCESS)
        pair_note(pair,
                  MPI_Recv(&number, 1, MPI_INT, pair->peer, TAG_CONTROL, comm, MPI_STATUS_IGNORE));
    if (!pair->leads && pair->error == MPI_SUCCESS)
        pair_note(pair, MPI_Send(&number, 1, MPI_INT, pair->peer, TAG_CONTROL, comm));
    return pair->error == MPI_SUCCESS ? number : 0;
}

/* Batches grow, since the pace of a few rounds says little about that of many. */
static inline int next_batch(int done, double spent, double seconds)
{
    enum {
        GROWTH = 16
    };
    double fit = (seconds - spent) / spent * done;
    double most = (double)done * GROWTH;
    if (most > SAMPLES_MAX - done)
        most = SAMPLES_MAX - done;
    return fit < 1 || fit < done / 8.0 ? 0 : (int)(fit < most ? fit : most);
}

/* A sample runs from the end of one send to the end of the next. The clock is thus read while the
 * message is on its way, and its own cost stays out of the round trip. */
static inline void lead_trips(struct pair *pair, const void *out, void *in, int size, int trips,
                              double *samples)
{
    int error = MPI_Send(out, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm);
    double before = MPI_Wtime();
    for (int trip = 0; trip < trips && !error; trip++) {
        error = MPI_Recv(in, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm, MPI_STATUS_IGNORE);
        if (!error)
            error = MPI_Send(out, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm);
        double now = MPI_Wtime();
        samples[trip] = (now - before) / 2;
        before = now;
    }
    pair_note(pair, error);
}

static inline void follow_trips(struct pair *pair, const void *out, void *in, int size, int trips)
{
    int error = MPI_Recv(in, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm, MPI_STATUS_IGNORE);
    for (int trip = 0; trip < trips && !error; trip++) {
        error = MPI_Send(out, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm);
        if (!error)
            error =
                MPI_Recv(in, size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm, MPI_STATUS_IGNORE);
    }
    pair_note(pair, error);
}

static inline struct latency measure_latency(struct pair *pair, int size, double seconds)
{
    struct payloads payloads = payloads_make(pair, size, 1);
    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    double start = MPI_Wtime();
    for (int trips = SAMPLES_MIN; (trips = pair_agree(pair, trips));) {
        if (pair->leads)
            lead_trips(pair, payloads.out, payloads.in, size, trips, samples + done);
        else
            follow_trips(pair, payloads.out, payloads.in, size, trips);
        payloads_check(&payloads, pair);
        done += trips;
        trips = next_batch(done, MPI_Wtime() - start, seconds);
    }

    struct latency result = latency_of(samples, done);
    free(samples);
    payloads_free(&payloads);
    return result;
}

static inline int cut_window(int window, int size)
{
    if (size && window > WINDOW_BYTES / size)
        return size > WINDOW_BYTES ? 1 : WINDOW_BYTES / size;
    return window;
}

/* The follower's empty reply ends a window, so the leader times delivery and not buffering. */
static inline void pass_window(struct pair *pair, const struct payloads *payloads, int sends)
{
    MPI_Request requests[2 * WINDOW_MAX];
    int count = 0;
    int error = MPI_SUCCESS;
    for (int place = 0; place < payloads->places && !error; place++) {
        error = MPI_Irecv(payloads_place(payloads, place), payloads->size, MPI_BYTE, pair->peer,
                          TAG_DATA, pair->comm, &requests[count]);
        count += !error;
    }
    for (int send = 0; send < sends && !error; send++) {
        error = MPI_Isend(payloads->out, payloads->size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm,
                          &requests[count]);
        count += !error;
    }
    pair_note(pair, error);
    if (!pair_note(pair, MPI_Waitall(count, requests, MPI_STATUSES_IGNORE)))
        return;
    if (pair->leads)
        error = MPI_Recv(NULL, 0, MPI_BYTE, pair->peer, TAG_CONTROL, pair->comm, MPI_STATUS_IGNORE);
    else
        error = MPI_Send(NULL, 0, MPI_BYTE, pair->peer, TAG_CONTROL, pair->comm);
    pair_note(pair, error);
}

/* Messages a second, of both directions together. */
struct rate {
    double median;    /* that of the median window, which a noisy machine barely moves */
    double sustained; /* over all windows after the first, so that stalls count */
};

static inline struct rate rate_of(double *samples, int count, int messages)
{
    if (count == 0)
        return (struct rate){0};
    int first = count > 1;
    double total = 0;
    for (int i = first; i < count; i++)
        total += samples[i];
    return (struct rate){messages / median_of(samples, count), messages / total * (count - first)};
}

static inline struct rate measure_stream(struct pair *pair, int size, int window, bool both_ways,
                                         double seconds)
{
    window = cut_window(window, size);
    struct payloads payloads = payloads_make(pair, size, both_ways || !pair->leads ? window : 0);
    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    double start = MPI_Wtime();
    for (int windows = SAMPLES_MIN; (windows = pair_agree(pair, windows));) {
        double before = MPI_Wtime();
        for (int i = 0; i < windows && pair->error == MPI_SUCCESS; i++) {
            pass_window(pair, &payloads, both_ways || pair->leads ? window : 0);
            double now = MPI_Wtime();
            samples[done++] = now - before;
            before = now;
        }
        payloads_check(&payloads, pair);
        windows = next_batch(done, MPI_Wtime() - start, seconds);
    }

    struct rate rate = rate_of(samples, done, both_ways ? 2 * window : window);
    free(samples);
    payloads_free(&payloads);
    return rate;
}

/* The widest window, up to the one wanted, that a link of this latency passes in the time. */
static inline int fit_window(struct pair *pair, int wanted, double latency, double seconds)
{
    double fit = latency > 0 ? seconds / latency : wanted;
    int window = pair_agree(pair, fit >= wanted ? wanted : (int)fit + 1);
    return window ? window : 1;
}
