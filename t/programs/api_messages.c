/* Every way to send, receive, probe and complete, round a ring of any size. */
#include "api_cases.h"

#include <sys/resource.h>

enum {
    LARGE = 1 << 18, /* ints: too many to be sent eagerly */
    MANY = 100000,
};

static int out[LARGE];
static int in[LARGE];

static void fill(int seed)
{
    for (int i = 0; i < LARGE; i++) {
        out[i] = rank + seed + i;
        in[i] = -1;
    }
}

static void check_from_left(int seed, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[i], left + seed + i);
}

#ifdef __SANITIZE_ADDRESS__
#define FREED_MEMORY_IS_HELD true
#else
#define FREED_MEMORY_IS_HELD false
#endif

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* It comes first, while the peak is what the process has now. */
static void scattered_data_is_not_copied_whole(void)
{
    enum {
        COUNT = 4 << 20, /* 16 MiB, from the even places to the odd */
        GROWTH_MAX_KIB = 8 << 10,
    };
    static int places[COUNT][2];
    MPI_Datatype every_other;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    for (int i = 0; i < COUNT; i++)
        places[i][0] = rank + i;
    long before = peak_kib();
    MPI_Sendrecv(&places[0][0], 1, every_other, right, 0, &places[0][1], 1, every_other, left, 0,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK(FREED_MEMORY_IS_HELD || peak_kib() - before < GROWTH_MAX_KIB);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += places[i][0] != rank + i || places[i][1] != left + i;
    CHECK_EQUAL(wrong, 0);
    MPI_Type_free(&every_other);
}

/* Each is freed while it is pending. They would take tens of megabytes if they were kept. */
static void freed_requests_do_not_pile_up(void)
{
    enum {
        GROWTH_MAX_KIB = 4 << 10
    };
    long before = peak_kib();
    for (int i = 0; i < MANY; i++) {
        MPI_Request request;
        MPI_Irecv(in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
        MPI_Ssend(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    }
    CHECK(FREED_MEMORY_IS_HELD || peak_kib() - before < GROWTH_MAX_KIB);
}

static void every_mode_delivers(void)
{
    typedef int blocking(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int starting(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    blocking *sends[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    starting *immediate[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    starting *persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    const int counts[] = {0, 1, LARGE};
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int trial = 0; trial < 36; trial++) {
        int mode = trial % 4;
        int form = trial / 4 % 3;
        int count = counts[trial / 12];
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        fill(trial);
        MPI_Irecv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Barrier(WORLD);
        if (form == 0)
            sends[mode](out, count, MPI_INT, right, trial, WORLD);
        else
            (form == 1 ? immediate : persistent)[mode](out, count, MPI_INT, right, trial, WORLD,
                                                       &requests[1]);
        if (form == 2)
            MPI_Start(&requests[1]);
        MPI_Waitall(2, requests, statuses);
        CHECK_EQUAL(statuses[0].MPI_SOURCE, left);
        CHECK_EQUAL(statuses[0].MPI_TAG, trial);
        CHECK_EQUAL(count_of(&statuses[0], MPI_INT), count);
        check_from_left(trial, count);
        CHECK_EQUAL(requests[1] != MPI_REQUEST_NULL, form == 2);
        if (form == 2)
            MPI_Request_free(&requests[1]);
    }
    void *address;
    int bytes;
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void exchanges_do_not_deadlock(void)
{
    MPI_Request request;
    MPI_Status status;
    fill(1);
    MPI_Sendrecv(out, LARGE, MPI_INT, right, 1, in, LARGE, MPI_INT, left, 1, WORLD, &status);
    check_from_left(1, LARGE);
    MPI_Sendrecv_replace(in, LARGE, MPI_INT, left, 2, right, 2, WORLD, &status);
    CHECK(memcmp(in, out, sizeof in) == 0);
    MPI_Isendrecv_replace(in, LARGE, MPI_INT, right, 3, left, 3, WORLD, &request);
    MPI_Wait(&request, &status);
    check_from_left(1, LARGE);
    fill(2);
    MPI_Isendrecv_c(out, LARGE, MPI_INT, right, 4, in, LARGE, MPI_INT, left, 4, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, &status);
    CHECK_EQUAL(status.MPI_TAG, 4);
    check_from_left(2, LARGE);
}

static void nobody_answers_at_once(void)
{
    MPI_Status status;
    MPI_Message message;
    MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0,
                 WORLD, &status);
    CHECK_EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
    CHECK_EQUAL(status.MPI_TAG, MPI_ANY_TAG);
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(in, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL);
    CHECK_EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
}

static void a_matched_probe_takes_its_message(void)
{
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    int found;
    fill(3);
    MPI_Isend(out, LARGE, MPI_INT, right, 1, WORLD, &requests[0]);
    MPI_Isend(out, 3, MPI_INT, right, 1, WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    CHECK_EQUAL(count_of(&status, MPI_INT), LARGE);
    MPI_Probe(left, 1, WORLD, &status);
    CHECK_EQUAL(count_of(&status, MPI_INT), 3);
    CHECK_EQUAL(count_of(&status, MPI_DOUBLE), MPI_UNDEFINED);
    MPI_Recv(in, 3, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Iprobe(left, 1, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Mrecv(in, LARGE, MPI_INT, &message, MPI_STATUS_IGNORE);
    check_from_left(3, LARGE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void a_cancelled_receive_can_start_again(void)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Recv_init(in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (round == 1)
            MPI_Ssend(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK_EQUAL(cancelled, round == 0);
    }
    MPI_Request_free(&request);
}

static bool is_cancelled(MPI_Request *request)
{
    MPI_Status status;
    int cancelled = 0;
    MPI_Cancel(request);
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

typedef int send_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* The buffer has room for one message, so each that is cancelled must give that back. */
static void every_kind_of_send_can_be_cancelled(void)
{
    static char space[sizeof out + MPI_BSEND_OVERHEAD];
    send_call *immediate[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    send_call *persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    MPI_Request request;
    MPI_Buffer_attach(space, sizeof space);
    MPI_Isendrecv(out, LARGE, MPI_INT, right, 0, in, LARGE, MPI_INT, left, 1, WORLD, &request);
    CHECK(is_cancelled(&request));
    for (int kind = 0; kind < 3; kind++) {
        fill(-1);
        immediate[kind](out, LARGE, MPI_INT, right, 0, WORLD, &request);
        CHECK(is_cancelled(&request));
        persistent[kind](out, LARGE, MPI_INT, right, 0, WORLD, &request);
        MPI_Start(&request);
        CHECK(is_cancelled(&request));
        MPI_Barrier(WORLD);

        fill(kind);
        MPI_Start(&request);
        MPI_Recv(in, LARGE, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
        check_from_left(kind, LARGE);
        MPI_Barrier(WORLD);
        CHECK(!is_cancelled(&request));
        MPI_Request_free(&request);
        MPI_Buffer_flush();
    }
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
}

static void any_and_some_pick_what_is_done(void)
{
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    int indices[4];
    int index;
    int flag;
    int count;
    for (int i = 1; i < 4; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Ssend(out, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Request_get_status_any(4, requests, &index, &flag, statuses);
    CHECK(flag && index == 2 && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 2 && statuses[0].MPI_TAG == 2 && requests[2] == MPI_REQUEST_NULL);
    MPI_Ssend(out, 1, MPI_INT, 0, 3, MPI_COMM_SELF);
    MPI_Ssend(out, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 2 && indices[0] == 1 && indices[1] == 3 && statuses[1].MPI_TAG == 3);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQUAL(count, MPI_UNDEFINED);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == MPI_UNDEFINED && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
}

static void a_freed_send_outlives_its_communicator(void)
{
    MPI_Comm comm;
    MPI_Request send;
    MPI_Request receive;
    fill(4);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Isend(out, LARGE, MPI_INT, right, 0, comm, &send);
    MPI_Request_free(&send);
    MPI_Irecv(in, LARGE, MPI_INT, left, 0, comm, &receive);
    MPI_Comm_free(&comm);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    check_from_left(4, LARGE);
}

static void a_buffer_holds_only_what_fits(void)
{
    static char space[sizeof out + MPI_BSEND_OVERHEAD];
    MPI_Comm comm;
    MPI_Request flush;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Bsend(out, 1, MPI_INT, right, 0, comm), MPI_ERR_BUFFER);
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    for (int round = 0; round < 2; round++) {
        fill(round);
        CHECK_CLASS(MPI_Bsend(out, LARGE, MPI_INT, right, 0, comm), MPI_SUCCESS);
        memset(out, 0, sizeof out);
        if (size > 1)
            CHECK_CLASS(MPI_Bsend(out, LARGE, MPI_INT, right, 0, comm), MPI_ERR_BUFFER);
        MPI_Comm_iflush_buffer(comm, &flush);
        MPI_Barrier(comm);
        MPI_Recv(in, LARGE, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        check_from_left(round, LARGE);
    }
    void *address;
    MPI_Count bytes;
    MPI_Comm_detach_buffer_c(comm, &address, &bytes);
    CHECK(address == space && bytes == sizeof space);
    MPI_Comm_free(&comm);
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    status->MPI_SOURCE = MPI_PROC_NULL;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements_c(status, MPI_INT, 3LL << 32);
}

static int count_free(void *state)
{
    ++*(int *)state;
    return MPI_SUCCESS;
}

static int count_cancel(void *state, int complete)
{
    *(int *)state += complete ? 100 : 10;
    return MPI_SUCCESS;
}

static void generalized_requests_call_back(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Count count;
    int calls = 0;
    MPI_Grequest_start(query, count_free, count_cancel, &calls, &request);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count_c(&status, MPI_INT, &count);
    CHECK(calls == 11 && count == 3LL << 32 && status.MPI_SOURCE == MPI_PROC_NULL);
    CHECK_EQUAL(count_of(&status, MPI_INT), MPI_UNDEFINED);

    MPI_Grequest_start(query, count_free, count_cancel, &calls, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    CHECK_EQUAL(calls, 11);
    MPI_Grequest_complete(copy);
    CHECK_EQUAL(calls, 12);
}

static void a_hundred_thousand_requests_keep_their_order(void)
{
    static MPI_Request requests[2 * MANY];
    fill(5);
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, left, 0, WORLD, &requests[i]);
    for (int i = 0; i < MANY; i++)
        MPI_Isend(&out[i], 1, MPI_INT, right, 0, WORLD, &requests[MANY + i]);
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    check_from_left(5, MANY);
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    CASE(scattered_data_is_not_copied_whole);
    CASE(freed_requests_do_not_pile_up);
    CASE(every_mode_delivers);
    CASE(exchanges_do_not_deadlock);
    CASE(nobody_answers_at_once);
    CASE(a_matched_probe_takes_its_message);
    CASE(a_cancelled_receive_can_start_again);
    CASE(every_kind_of_send_can_be_cancelled);
    CASE(any_and_some_pick_what_is_done);
    CASE(a_freed_send_outlives_its_communicator);
    CASE(a_buffer_holds_only_what_fits);
    CASE(generalized_requests_call_back);
    CASE(a_hundred_thousand_requests_keep_their_order);
    return cases_end();
}
