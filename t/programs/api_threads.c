/* Threads that send, probe, make communicators and wake each other, all at once. With an
 * argument it leaves out what only Skiff promises. */
#include "api_cases.h"

#include <pthread.h>
#include <semaphore.h>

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

enum ending {
    BY_COMPLETING,
    BY_CANCELLING,
    BY_SENDING,
    BY_EXCHANGING, /* which takes both halves of an MPI_Isendrecv */
    ENDINGS,
};

/* Tags on MPI_COMM_SELF: a pair of threads has these, counted from the first one's base. */
enum {
    TAG_EXCHANGED = ENDINGS,
    TAG_HANDLE,
    TAGS,
};

static void begin(enum ending ending, int base, MPI_Request *request)
{
    static const int out[LARGE];
    if (ending == BY_COMPLETING)
        MPI_Grequest_start(NULL, NULL, NULL, NULL, request);
    else if (ending == BY_EXCHANGING)
        MPI_Isendrecv(out, LARGE, MPI_INT, 0, base + TAG_EXCHANGED, NULL, 0, MPI_INT, 0,
                      base + (int)ending, MPI_COMM_SELF, request);
    else
        MPI_Irecv(NULL, 0, MPI_INT, 0, base + (int)ending, MPI_COMM_SELF, request);
}

static void end(enum ending ending, int base, MPI_Request request)
{
    static int in[THREADS][LARGE];
    if (ending == BY_COMPLETING)
        MPI_Grequest_complete(request);
    else if (ending == BY_CANCELLING)
        MPI_Cancel(&request);
    else
        MPI_Send(NULL, 0, MPI_INT, 0, base + (int)ending, MPI_COMM_SELF);
    if (ending == BY_EXCHANGING)
        MPI_Recv(in[base / TAGS], LARGE, MPI_INT, 0, base + TAG_EXCHANGED, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

/* An even thread waits for any of its requests, having told the next thread which to end. */
static int wait_for_any(int thread)
{
    int base = thread / 2 * TAGS;
    int faults = 0;
    for (int round = 0; round < ROUNDS / ENDINGS; round++) {
        MPI_Request requests[ENDINGS];
        for (int i = 0; thread % 2 == 0 && i < ENDINGS; i++)
            begin(i, base, &requests[i]);
        for (int i = 0; i < ENDINGS; i++) {
            int ending = (round + i) % ENDINGS;
            MPI_Request *request = &requests[ending];
            int count = 1;
            int indices[ENDINGS];
            if (thread % 2) {
                MPI_Recv(request, sizeof(MPI_Request), MPI_BYTE, 0, base + TAG_HANDLE,
                         MPI_COMM_SELF, MPI_STATUS_IGNORE);
                end(ending, base, *request);
                continue;
            }
            MPI_Send(request, sizeof(MPI_Request), MPI_BYTE, 0, base + TAG_HANDLE, MPI_COMM_SELF);
            if (thread == 0)
                MPI_Waitany(ENDINGS, requests, indices, MPI_STATUS_IGNORE);
            else
                MPI_Waitsome(ENDINGS, requests, &count, indices, MPI_STATUSES_IGNORE);
            faults += count != 1 || indices[0] != ending;
        }
    }
    return faults;
}

static void a_wait_for_any_hears_of_every_ending(void)
{
    in_threads(wait_for_any);
}

/* What rank 0's main thread frees, while another thread is blocked in a call that uses it. */
struct objects {
    MPI_Comm comm;
    MPI_Comm inter;
    MPI_Datatype type; /* the first and last of three ints */
    MPI_Op op;
    MPI_Group group;
    MPI_Info info;
};

/* Both ranks make the call. It returns whether all was right. */
typedef bool blocking_call(const struct objects *objects);

struct blocked {
    blocking_call *call;
    struct objects objects;
    sem_t entered;
    bool right;
};

/* A callback runs under the library's lock, which the main thread gets only when the call waits. */
static int call_from_callback(void *state, int complete)
{
    (void)complete;
    struct blocked *blocked = state;
    sem_post(&blocked->entered);
    blocked->right = blocked->call(&blocked->objects);
    return MPI_SUCCESS;
}

static void *block(void *blocked)
{
    MPI_Request request;
    MPI_Grequest_start(NULL, NULL, call_from_callback, blocked, &request);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the standard gives its type */
static void add_ends(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 3 * *count; i++)
        if (i % 3 != 1)
            ((int *)inout)[i] += ((int *)in)[i];
}

static struct objects make_objects(void)
{
    struct objects made;
    MPI_Comm_dup(WORLD, &made.comm);
    MPI_Comm_set_errhandler(made.comm, MPI_ERRORS_RETURN);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, right, 0, &made.inter);
    MPI_Type_vector(2, 1, 2, MPI_INT, &made.type);
    MPI_Type_commit(&made.type);
    MPI_Op_create(add_ends, true, &made.op);
    MPI_Comm_group(made.inter, &made.group);
    MPI_Info_create(&made.info);
    MPI_Info_set(made.info, "mpi_assert_no_any_tag", "true");
    return made;
}

static void free_objects(struct objects objects)
{
    MPI_Comm_free(&objects.comm);
    MPI_Comm_free(&objects.inter);
    MPI_Type_free(&objects.type);
    MPI_Op_free(&objects.op);
    MPI_Group_free(&objects.group);
    MPI_Info_free(&objects.info);
}

static bool survives_freeing(blocking_call *call)
{
    struct blocked blocked = {.call = call, .objects = make_objects()};
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        blocked.right = call(&blocked.objects);
        free_objects(blocked.objects);
        return blocked.right;
    }
    pthread_t thread;
    sem_init(&blocked.entered, 0, 0);
    pthread_create(&thread, NULL, block, &blocked);
    sem_wait(&blocked.entered);
    free_objects(blocked.objects);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    pthread_join(thread, NULL);
    sem_destroy(&blocked.entered);
    return blocked.right;
}

static bool reduce(const struct objects *objects)
{
    int mine[] = {1, 2, 3};
    int sum[] = {0, 0, 0};
    MPI_Allreduce(mine, sum, 1, objects->type, objects->op, objects->comm);
    return sum[0] == 2 && sum[1] == 0 && sum[2] == 6;
}

static bool exchange_in_place(const struct objects *objects)
{
    int data[] = {rank, -1, rank, rank, -1, rank};
    MPI_Datatype types[] = {objects->type, objects->type};
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, (int[]){1, 1}, (int[]){0, sizeof data / 2},
                  types, objects->comm);
    return data[0] == 0 && data[2] == 0 && data[3] == 1 && data[4] == -1 && data[5] == 1;
}

/* The error must reach the freed communicator's handler, for the world's is fatal. */
static bool receive_too_much(const struct objects *objects)
{
    int data[] = {1, 2, 3};
    if (rank == 1)
        return MPI_Send(data, 3, MPI_INT, 0, 0, objects->comm) == MPI_SUCCESS;
    int code = MPI_Recv(data, 1, objects->type, 1, 0, objects->comm, MPI_STATUS_IGNORE);
    return class_of(code) == MPI_ERR_TRUNCATE;
}

static bool probe_and_take(const struct objects *objects)
{
    int data = rank;
    if (rank == 1)
        return MPI_Send(&data, 1, MPI_INT, 0, 0, objects->comm) == MPI_SUCCESS;
    MPI_Message message;
    MPI_Mprobe(1, 0, objects->comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&data, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    return data == 1;
}

static bool split_with_hints(const struct objects *objects)
{
    MPI_Comm child;
    MPI_Info hints;
    char value[8] = "";
    MPI_Comm_split_type(objects->comm, MPI_COMM_TYPE_SHARED, 0, objects->info, &child);
    MPI_Comm_get_info(child, &hints);
    MPI_Info_get_string(hints, "mpi_assert_no_any_tag", &(int){sizeof value}, value, &(int){0});
    MPI_Info_free(&hints);
    MPI_Comm_free(&child);
    return strcmp(value, "true") == 0;
}

static bool create_from_group(const struct objects *objects)
{
    MPI_Comm child;
    int remote_size = 0;
    MPI_Comm_create(objects->inter, objects->group, &child);
    MPI_Comm_remote_size(child, &remote_size);
    MPI_Comm_free(&child);
    return remote_size == 1;
}

static void objects_outlast_the_calls_that_use_them(void)
{
    if (size != 2)
        return;
    CHECK(survives_freeing(reduce));
    CHECK(survives_freeing(exchange_in_place));
    CHECK(survives_freeing(receive_too_much));
    CHECK(survives_freeing(probe_and_take));
    CHECK(survives_freeing(split_with_hints));
    CHECK(survives_freeing(create_from_group));
}

int main(int argc, char **argv)
{
    (void)argv;
    cases_begin(MPI_THREAD_MULTIPLE);
    CASE(threads_share_a_communicator);
    CASE(threads_make_communicators_at_once);
    CASE(threads_wake_each_other);
    if (argc > 1)
        return cases_end();
    CASE(a_wait_for_any_hears_of_every_ending);
    CASE(objects_outlast_the_calls_that_use_them);
    return cases_end();
}
