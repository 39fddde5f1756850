/* Threads that send, probe, make communicators and wake each other, all at once. */
#include "api_cases.h"

#include <pthread.h>

enum {
    THREADS = 4,
    ROUNDS = 100,
    LARGE = 1 << 15,
};

static MPI_Comm comms[THREADS];

/* Returns how many things went wrong, since CHECK is for one thread. */
typedef int work(int thread);

struct worker {
    pthread_t id;
    work *job;
    int number;
    int faults;
};

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    int is_main;
    MPI_Is_thread_main(&is_main);
    worker->faults = is_main + worker->job(worker->number);
    return NULL;
}

static void in_threads(work *job)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.job = job, .number = i};
        pthread_create(&workers[i].id, NULL, run_worker, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].id, NULL);
        CHECK_EQUAL(workers[i].faults, 0);
    }
}

/* Any thread may take any message, which carries its own length at its end. */
static int probe_and_receive(int thread)
{
    static int out[THREADS][LARGE];
    static int in[THREADS][LARGE];
    int faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        int count = round % 10 ? thread + 1 : LARGE - thread;
        out[thread][count - 1] = count;
        MPI_Isend(out[thread], count, MPI_INT, right, thread, WORLD, &request);
        MPI_Mprobe(left, MPI_ANY_TAG, WORLD, &message, &status);
        count = count_of(&status, MPI_INT);
        MPI_Mrecv(in[thread], count, MPI_INT, &message, MPI_STATUS_IGNORE);
        faults += in[thread][count - 1] != count;
        MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
    }
    return faults;
}

static int split_and_reduce(int thread)
{
    int faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        int sum;
        MPI_Comm_split(comms[thread], 0, -rank, &comm);
        MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm);
        faults += sum != thread * size;
        MPI_Comm_free(&comm);
    }
    return faults;
}

/* Only another thread of the same process can end these waits. */
static int pass_a_token(int thread)
{
    int token = 0;
    int next = (thread + 1) % THREADS;
    for (int round = 0; round < ROUNDS; round++) {
        if (thread == 0)
            MPI_Ssend(&token, 1, MPI_INT, 0, next, MPI_COMM_SELF);
        MPI_Recv(&token, 1, MPI_INT, 0, thread, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        token++;
        if (thread != 0)
            MPI_Ssend(&token, 1, MPI_INT, 0, next, MPI_COMM_SELF);
    }
    return thread == 0 && token != ROUNDS * THREADS;
}

static void threads_share_a_communicator(void)
{
    in_threads(probe_and_receive);
}

static void threads_make_communicators_at_once(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    in_threads(split_and_reduce);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

static void threads_wake_each_other(void)
{
    in_threads(pass_a_token);
}

int main(void)
{
    cases_begin(MPI_THREAD_MULTIPLE);
    CASE(threads_share_a_communicator);
    CASE(threads_make_communicators_at_once);
    CASE(threads_wake_each_other);
    return cases_end();
}
