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

static inline bool pair_note(struct pair *pair, int error)
{
    if (pair->error == MPI_SUCCESS)
        pair->error = error;
    return pair->error == MPI_SUCCESS;
}

/* Never zero, different for each size and direction, and with no short period. */
static inline unsigned char payload_byte(size_t at, size_t size, bool from_leader)
{
    return (unsigned char)(((uint32_t)(at + size + from_leader) * 2654435761U >> 24) | 1);
}

static inline unsigned char *payload_make(const struct pair *pair, size_t size)
{
    unsigned char *bytes = allocate(size);
    for (size_t at = 0; at < size; at++)
        bytes[at] = payload_byte(at, size, pair->leads);
    return bytes;
}

/* It clears the bytes, so that the next check needs a new message. */
static inline void payload_check(struct pair *pair, unsigned char *bytes, size_t size)
{
    unsigned char wrong = 0;
    for (size_t at = 0; at < size; at++)
        wrong |= bytes[at] ^ payload_byte(at, size, !pair->leads);
    pair->corrupt |= wrong && pair->error == MPI_SUCCESS;
    memset(bytes, 0, size);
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
static inline int next_batch(int done, double spent, double seconds, int least)
{
    enum { GROWTH = 16 };
    if (done < least)
        return least - done;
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
    unsigned char *out = payload_make(pair, (size_t)size);
    unsigned char *in = allocate((size_t)size);
    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    double start = MPI_Wtime();
    for (int trips = SAMPLES_MIN; (trips = pair_agree(pair, trips));) {
        if (pair->leads)
            lead_trips(pair, out, in, size, trips, samples + done);
        else
            follow_trips(pair, out, in, size, trips);
        payload_check(pair, in, (size_t)size);
        done += trips;
        trips = next_batch(done, MPI_Wtime() - start, seconds, SAMPLES_MIN);
    }

    struct latency result = {.median = median_of(samples, done), .samples = done};
    result.minimum = samples[0];
    result.p99 = samples[done * 99 / 100];
    free(samples);
    free(in);
    free(out);
    return result;
}

struct stream {
    int size;
    int window;
    bool both_ways;
    unsigned char *out;
    unsigned char *in; /* a place for each message of a window */
};

/* The follower's empty reply ends a window, so the leader times delivery and not buffering. */
static inline void pass_window(struct pair *pair, const struct stream *stream)
{
    MPI_Request requests[2 * WINDOW_MAX];
    int count = 0;
    int error = MPI_SUCCESS;
    for (int i = 0; i < stream->window && !error && (stream->both_ways || !pair->leads); i++) {
        error = MPI_Irecv(stream->in + (size_t)i * (size_t)stream->size, stream->size, MPI_BYTE,
                          pair->peer, TAG_DATA, pair->comm, &requests[count]);
        count += !error;
    }
    for (int i = 0; i < stream->window && !error && (stream->both_ways || pair->leads); i++) {
        error = MPI_Isend(stream->out, stream->size, MPI_BYTE, pair->peer, TAG_DATA, pair->comm,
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

/* Returns messages a second, of both directions together, from the median window. */
static inline double measure_stream(struct pair *pair, int size, int window, bool both_ways,
                                    double seconds)
{
    if (size && window > WINDOW_BYTES / size)
        window = size > WINDOW_BYTES ? 1 : WINDOW_BYTES / size;
    struct stream stream = {size, window, both_ways, payload_make(pair, (size_t)size),
                            allocate((size_t)size * (size_t)window)};
    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    double start = MPI_Wtime();
    for (int windows = 1; (windows = pair_agree(pair, windows));) {
        double before = MPI_Wtime();
        for (int i = 0; i < windows && pair->error == MPI_SUCCESS; i++) {
            pass_window(pair, &stream);
            double now = MPI_Wtime();
            samples[done++] = now - before;
            before = now;
        }
        for (int i = 0; i < window && (both_ways || !pair->leads); i++)
            payload_check(pair, stream.in + (size_t)i * (size_t)size, (size_t)size);
        windows = next_batch(done, MPI_Wtime() - start, seconds, 1);
    }

    double median = median_of(samples, done);
    free(samples);
    free(stream.in);
    free(stream.out);
    return median > 0 ? window * (both_ways ? 2 : 1) / median : 0;
}

/* The widest window, up to the one wanted, that a link of this latency passes in the time. */
static inline int fit_window(struct pair *pair, int wanted, double latency, double seconds)
{
    double fit = latency > 0 ? 4 * seconds / latency : wanted;
    int window = pair_agree(pair, fit >= wanted ? wanted : (int)fit + 1);
    return window ? window : 1;
}
