/* Threads that use one file at once, while each also has a file of its own for collectives. */
#include "io_forms.h"

#include <pthread.h>

enum {
    THREADS = 3,
    ROUNDS = 20,
    COUNT = 20000,
};

static MPI_File common;

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    int number; /* among those of all ranks */
    int mistakes;
    int values[COUNT];
    int found[COUNT];
};

static void write_and_read(struct worker *worker, MPI_File file, enum how how, MPI_Offset at)
{
    worker->mistakes += transfer(file, (struct form){AT_OFFSET, how, true}, at, worker->values,
                                 COUNT, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS;
    worker->mistakes += transfer(file, (struct form){AT_OFFSET, how, false}, at, worker->found,
                                 COUNT, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS;
    worker->mistakes += memcmp(worker->values, worker->found, sizeof worker->found) != 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    char name[32];
    snprintf(name, sizeof name, "thread.%d", worker->number % THREADS);
    MPI_Datatype share;
    MPI_Type_vector(COUNT / 10, 10, 10 * size, MPI_INT, &share);
    MPI_Type_commit(&share);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++)
            worker->values[i] = (i + round) * size * THREADS + worker->number;
        write_and_read(worker, common, round % 2 ? ALONE : ALONE_IMMEDIATE,
                       (MPI_Offset)(worker->number + 1) * COUNT);
        worker->mistakes +=
            MPI_File_write_shared(common, &worker->number, 1, MPI_INT, MPI_STATUS_IGNORE);

        MPI_File own;
        worker->mistakes += MPI_File_open(
            worker->comm, name, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE,
            MPI_INFO_NULL, &own);
        MPI_File_set_view(own, 40 * rank, MPI_INT, share, "native", MPI_INFO_NULL);
        write_and_read(worker, own, TOGETHER + round % 3, 0);
        worker->mistakes += MPI_File_close(&own);
    }
    MPI_Type_free(&share);
    return NULL;
}

static void run_workers(bool atomic)
{
    static struct worker workers[THREADS];
    common = open_scratch();
    OK(MPI_File_set_view(common, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_set_atomicity(common, atomic));
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = rank * THREADS + i;
        MPI_Comm_dup(WORLD, &workers[i].comm);
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].comm);
        CHECK_EQUAL(workers[i].mistakes, 0);
    }

    int *numbers = workers[0].found;
    int own = 0;
    OK(MPI_File_sync(common));
    OK(MPI_File_read_at(common, 0, numbers, size * THREADS * ROUNDS, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < size * THREADS * ROUNDS; i++)
        own += numbers[i] / THREADS == rank;
    CHECK_EQUAL(own, THREADS * ROUNDS);
    OK(MPI_File_close(&common));
}

static void threads_share_files(void)
{
    run_workers(false);
    run_workers(true);
}

int main(void)
{
    cases_begin(MPI_THREAD_MULTIPLE);
    CASE(threads_share_files);
    return cases_end();
}
