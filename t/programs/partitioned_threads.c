/* Threads fill and release the partitions of one send, while others take those of one receive. */
#include "api_cases.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    SENT_PARTITIONS = 24,
    RECEIVED_PARTITIONS = 16,
    ROUNDS = 10,
};

static MPI_Request requests[2];
static int *out;
static int *in;
static int total;
static int round_number;
static atomic_int next_to_fill;
static atomic_int next_to_check;
static atomic_int right_values;

static void *produce(void *unused)
{
    int each = total / SENT_PARTITIONS;
    for (int partition; (partition = next_to_fill++) < SENT_PARTITIONS;) {
        for (int i = partition * each; i < (partition + 1) * each; i++)
            out[i] = i + round_number + rank;
        MPI_Pready(partition, requests[0]);
    }
    return unused;
}

static void *consume(void *unused)
{
    int each = total / RECEIVED_PARTITIONS;
    for (int partition; (partition = next_to_check++) < RECEIVED_PARTITIONS;) {
        for (int arrived = false; !arrived;)
            MPI_Parrived(requests[1], partition, &arrived);
        int matches = 0;
        for (int i = partition * each; i < (partition + 1) * each; i++)
            matches += in[i] == i + round_number + left;
        right_values += matches;
    }
    return unused;
}

/* The main thread waits for the send meanwhile, so the last MPI_Pready has to wake it. */
static void run_round(void)
{
    pthread_t threads[2 * THREADS];
    next_to_fill = next_to_check = right_values = 0;
    MPI_Startall(2, requests);
    for (int i = 0; i < 2 * THREADS; i++)
        pthread_create(&threads[i], NULL, i % 2 ? produce : consume, NULL);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    CHECK_EQUAL(right_values, total);
}

static void threads_share_a_send_and_a_receive(void)
{
    for (total = 48; total <= 48 << 14; total <<= 7) {
        out = calloc((size_t)total, sizeof *out);
        in = calloc((size_t)total, sizeof *in);
        MPI_Psend_init(out, SENT_PARTITIONS, total / SENT_PARTITIONS, MPI_INT, right, 0, WORLD,
                       MPI_INFO_NULL, &requests[0]);
        MPI_Precv_init(in, RECEIVED_PARTITIONS, total / RECEIVED_PARTITIONS, MPI_INT, left, 0,
                       WORLD, MPI_INFO_NULL, &requests[1]);
        for (round_number = 0; round_number < ROUNDS; round_number++)
            run_round();
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
        free(out);
        free(in);
    }
}

int main(void)
{
    cases_begin(MPI_THREAD_MULTIPLE);
    CASE(threads_share_a_send_and_a_receive);
    return cases_end();
}
