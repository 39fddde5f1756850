/* usage: api_errors [early|late|rank|window|abort]
 *
 * With no argument, makes bad calls whose errors are returned. With one, makes a fatal mistake. */
#include "api_cases.h"

static int data[4];

static bool string_has(int code, const char *part)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    return strstr(text, part) != NULL;
}

/* Checks the class, and that the message names the argument. */
#define REFUSED(call, class, words)                                                                \
    do {                                                                                           \
        int code = call;                                                                           \
        CHECK_CLASS(code, class);                                                                  \
        CHECK(string_has(code, words));                                                            \
    } while (0)

static void bad_messages_are_refused(void)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    REFUSED(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_Send: buf is NULL");
    REFUSED(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    REFUSED(MPI_Send(data, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count is -1");
    REFUSED(MPI_Send_c(data, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "MPI_Send_c");
    REFUSED(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "datatype is MPI_D");
    REFUSED(MPI_Send(data, 1, pair, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_Type_commit");
    REFUSED(MPI_Send(data, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK, "dest is");
    REFUSED(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest is");
    REFUSED(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag is");
    REFUSED(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    REFUSED(MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request is NULL");
    REFUSED(MPI_Probe(0, -9, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG, "tag is -9");
    MPI_Type_free(&pair);
}

static void stale_and_wild_handles_are_refused(void)
{
    MPI_Comm comm;
    MPI_Group group;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    REFUSED(MPI_Barrier(stale), MPI_ERR_COMM, "has been freed");
    MPI_Comm_group(WORLD, &group);
    REFUSED(MPI_Barrier(MPI_Comm_fromint(MPI_Group_toint(group))), MPI_ERR_COMM, "not a comm");
    MPI_Group_free(&group);
    for (int trial = 0; trial < 1000; trial++) {
        int wild = (int)(tap_random(1U << 31) | 1 << 16);
        MPI_Request request = MPI_Request_fromint(wild);
        CHECK_CLASS(MPI_Comm_size(MPI_Comm_fromint(-wild), data), MPI_ERR_COMM);
        CHECK_CLASS(MPI_Type_size(MPI_Type_fromint(wild), data), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Info_get_nkeys(MPI_Info_fromint(wild), data), MPI_ERR_INFO);
        CHECK_CLASS(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
        CHECK_CLASS(MPI_Comm_delete_attr(WORLD, wild), MPI_ERR_KEYVAL);
    }
}

static void bad_objects_are_refused(void)
{
    MPI_Comm comm = WORLD;
    MPI_Group group;
    MPI_Group made;
    MPI_Comm_group(WORLD, &group);
    REFUSED(MPI_Comm_free(&comm), MPI_ERR_COMM, "predefined");
    REFUSED(MPI_Comm_remote_size(WORLD, data), MPI_ERR_COMM, "intercommunicator");
    REFUSED(MPI_Group_incl(group, 2, (int[]){0, 0}, &made), MPI_ERR_RANK, "ranks[1]");
    REFUSED(MPI_Group_range_incl(group, 1, (int[][3]){{0, 0, 0}}, &made), MPI_ERR_ARG, "ranges[0]");
    REFUSED(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "predefined");
    REFUSED(MPI_Cartdim_get(WORLD, data), MPI_ERR_TOPOLOGY, "Cartesian");
    REFUSED(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS, "dims[0] is 2");
    REFUSED(MPI_Info_delete(MPI_INFO_ENV, "none"), MPI_ERR_INFO_NOKEY, "\"none\"");
    REFUSED(MPI_Free_mem(data), MPI_ERR_BASE, "base");
    REFUSED(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "only once");
    MPI_Group_free(&group);
}

static void a_message_names_the_rank_and_the_host(void)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    char words[2 * MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(host, &(int){0});
    snprintf(words, sizeof words, "rank %d on %s: MPI_Bcast: ", rank, host);
    REFUSED(MPI_Bcast(host, 1, MPI_CHAR, -7, WORLD), MPI_ERR_ROOT, words);
}

static MPI_Comm handled_comm;
static int handled_class;

static void handler(MPI_Comm *comm, int *code, ...)
{
    handled_comm = *comm;
    handled_class = class_of(*code);
}

static MPI_Comm comm_with_handler(void)
{
    MPI_Comm comm;
    MPI_Errhandler errhandler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(handler, &errhandler);
    MPI_Comm_set_errhandler(comm, errhandler);
    MPI_Errhandler_free(&errhandler);
    return comm;
}

static void truncation_reaches_the_statuses_and_the_requests_handler(void)
{
    MPI_Comm comm = comm_with_handler();
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int in[2] = {0, -1};
    MPI_Isend(data, 4, MPI_INT, right, 0, comm, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, left, 0, comm, &requests[1]);
    requests[2] = MPI_REQUEST_NULL;
    REFUSED(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS, "array_of_requests[1]");
    CHECK_CLASS(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_CLASS(statuses[2].MPI_ERROR, MPI_SUCCESS);
    CHECK(handled_comm == comm && in[1] == -1);
    MPI_Comm_free(&comm);
}

static void half_a_value_is_not_scattered(void)
{
    MPI_Datatype spaced;
    MPI_Request requests[3];
    int in[3];
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < 2; i++)
        MPI_Isend(data, 5, MPI_CHAR, right, 0, WORLD, &requests[i]);
    REFUSED(MPI_Recv(in, 1, spaced, left, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TYPE, "5 bytes");
    MPI_Irecv(in, 1, spaced, left, 0, WORLD, &requests[2]);
    MPI_Type_free(&spaced);
    REFUSED(MPI_Wait(&requests[2], MPI_STATUS_IGNORE), MPI_ERR_TYPE, "MPI_Wait");
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void programs_have_codes_of_their_own(void)
{
    MPI_Comm comm = comm_with_handler();
    int class;
    int code;
    int *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the mesh is tangled");
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &(int){0});
    CHECK(class > MPI_ERR_LASTCODE && *last >= class);
    MPI_Comm_call_errhandler(comm, code);
    CHECK(handled_class == class && string_has(code, "the mesh is tangled"));
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* It leaves the world with MPI_ERRORS_RETURN, for the other cases. */
static void only_an_early_duplicate_follows_the_worlds_handler(void)
{
    MPI_Comm early;
    MPI_Comm late;
    MPI_Errhandler errhandler;
    MPI_Comm_dup(WORLD, &early);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_dup(WORLD, &late);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_size(early, NULL), MPI_ERR_ARG);
    MPI_Comm_get_errhandler(late, &errhandler);
    CHECK(errhandler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&errhandler);
    MPI_Comm_free(&early);
    MPI_Comm_free(&late);
}

static int blunder(const char *mistake)
{
    if (strcmp(mistake, "early") == 0)
        MPI_Comm_rank(WORLD, &rank);
    cases_begin(MPI_THREAD_SINGLE);
    if (rank == 1 && strcmp(mistake, "rank") == 0)
        MPI_Send(data, 1, MPI_INT, 7, 0, WORLD);
    if (rank == 1 && strcmp(mistake, "window") == 0)
        MPI_Win_fence(0, MPI_WIN_NULL);
    if (rank == 1 && strcmp(mistake, "abort") == 0)
        MPI_Abort(WORLD, 42);
    MPI_Barrier(WORLD);
    MPI_Finalize();
    return MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return blunder(argv[1]);
    cases_begin(MPI_THREAD_SINGLE);
    CASE(only_an_early_duplicate_follows_the_worlds_handler);
    CASE(bad_messages_are_refused);
    CASE(stale_and_wild_handles_are_refused);
    CASE(bad_objects_are_refused);
    CASE(a_message_names_the_rank_and_the_host);
    CASE(truncation_reaches_the_statuses_and_the_requests_handler);
    CASE(half_a_value_is_not_scattered);
    CASE(programs_have_codes_of_their_own);
    return cases_end();
}
