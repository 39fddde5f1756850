/* What an ABI can get wrong: the room in buffers, integers for handles, sentinels and callbacks. It
 * is standard MPI, but for the parts under OPEN_MPI. */
#include "api_cases.h"

#include <string.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static char text[2048];

static void lengthen(size_t length)
{
    memset(text, 'x', sizeof text);
    text[length] = '\0';
}

/* Checks that a call filled the room that mpi.h promises, and wrote nothing beyond. */
#define CHECK_FILLS(call, room)                                                                    \
    do {                                                                                           \
        memset(text, '!', sizeof text);                                                            \
        CHECK_EQUAL(call, MPI_SUCCESS);                                                            \
        CHECK_EQUAL(strlen(text) + 1, (room));                                                     \
        CHECK_EQUAL(text[room], '!');                                                              \
    } while (0)

static void long_texts_are_cut_to_the_callers_room(void)
{
    int length;
    MPI_Datatype type;
    MPI_Win win;
    MPI_Type_dup(MPI_INT, &type);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    lengthen(200);
    MPI_Comm_set_name(WORLD, text);
    MPI_Type_set_name(type, text);
    MPI_Win_set_name(win, text);
    CHECK_FILLS(MPI_Comm_get_name(WORLD, text, &length), MPI_MAX_OBJECT_NAME);
    CHECK_FILLS(MPI_Win_get_name(win, text, &length), MPI_MAX_OBJECT_NAME);
    CHECK_FILLS(MPI_Type_get_name(type, text, &length), MPI_MAX_OBJECT_NAME);
    CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    MPI_Win_free(&win);
    MPI_Type_free(&type);

    int class;
    MPI_Add_error_class(&class);
    CHECK_EQUAL(class, MPI_ERR_LASTCODE + 1);
    lengthen(600);
    MPI_Add_error_string(class, text);
    CHECK_FILLS(MPI_Error_string(class, text, &length), MPI_MAX_ERROR_STRING);

    MPI_Info info;
    MPI_Info_create(&info);
    lengthen(255);
    MPI_Info_set(info, text, "value");
    CHECK_FILLS(MPI_Info_get_nthkey(info, 0, text), MPI_MAX_INFO_KEY);
    MPI_Info_free(&info);
}

static void every_listed_hint_can_be_looked_up(void)
{
    MPI_Info info;
    int count = 0;
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_nkeys(info, &count);
    CHECK(count > 0);
    for (int i = 0; i < count; i++) {
        int length;
        int found = 0;
        MPI_Info_get_nthkey(info, i, text);
        MPI_Info_get_valuelen(info, text, &length, &found);
        CHECK(found);
    }
    MPI_Info_free(&info);
}

static void handles_and_statuses_survive_fortran(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    MPI_Irecv(text, 9, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    CHECK(MPI_Request_f2c(MPI_Request_c2f(request)) == request);
    MPI_Send("abcde", 5, MPI_CHAR, right, 7, comm);

    MPI_Status status;
    MPI_Status again;
    MPI_Fint words[1 + sizeof status / sizeof(MPI_Fint)];
    MPI_Wait(&request, &status);
    CHECK(request == MPI_REQUEST_NULL);
    MPI_Status_c2f(&status, words + 1);
    MPI_Status_f2c(words + 1, &again);
    CHECK_EQUAL(again.MPI_SOURCE, left);
    CHECK_EQUAL(again.MPI_TAG, 7);
    CHECK_EQUAL(count_of(&again, MPI_CHAR), 5);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static void only_the_faces_own_sentinels_are_special(void)
{
    for (int value = -5; value < 0; value++) {
        CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, value, 0, WORLD),
                    value == MPI_PROC_NULL ? MPI_SUCCESS : MPI_ERR_RANK);
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, value, WORLD, MPI_STATUS_IGNORE),
                    value == MPI_ANY_TAG ? MPI_SUCCESS : MPI_ERR_TAG);
    }
}

static void what_is_no_handle_is_never_followed(void)
{
    MPI_Datatype wild;
    memset(&wild, 0x5a, sizeof wild);
    int bytes;
    CHECK_CLASS(MPI_Type_size(wild, &bytes), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_size((MPI_Datatype)MPI_SUM, &bytes), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Gather(&rank, 1, MPI_INT, text, 1, rank == 0 ? MPI_INT : wild, 0, WORLD),
                MPI_SUCCESS);
}

static void predefined_callbacks_copy_or_do_not(void)
{
    int kept;
    int dropped;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &kept, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_set_attr(WORLD, kept, text);
    MPI_Comm_set_attr(WORLD, dropped, text);
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    void *value = NULL;
    int found;
    MPI_Comm_get_attr(comm, kept, &value, &found);
    CHECK(found && value == text);
    MPI_Comm_get_attr(comm, dropped, &value, &found);
    CHECK(!found);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&kept);
    CHECK_EQUAL(kept, MPI_KEYVAL_INVALID);
}

static void tools_get_the_faces_constants(void)
{
    int provided;
    int index;
    int count;
    int class;
    MPI_Datatype type;
    MPI_Comm comm = WORLD;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    CHECK_EQUAL(MPI_T_pvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_get_num(&count);
    for (index = 0; index < count; index++) {
        MPI_T_pvar_get_info(index, NULL, NULL, NULL, &class, &type, NULL, NULL, NULL, NULL, NULL,
                            NULL, NULL);
        if (class == MPI_T_PVAR_CLASS_COUNTER)
            break;
    }
    CHECK(index < count && type == MPI_UNSIGNED_LONG_LONG);
    MPI_T_pvar_session_create(&session);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &count), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

#ifdef OPEN_MPI
static int size_of_split(int type)
{
    MPI_Comm comm;
    int members = 0;
    CHECK_CLASS(MPI_Comm_split_type(WORLD, type, 0, MPI_INFO_NULL, &comm), MPI_SUCCESS);
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_size(comm, &members);
        MPI_Comm_free(&comm);
    }
    return members;
}

static void extensions_work_or_say_that_they_do_not(void)
{
    CHECK_EQUAL(MPIX_Query_cuda_support(), 0);
    CHECK_EQUAL(size_of_split(OMPI_COMM_TYPE_HOST), size);
    CHECK_EQUAL(size_of_split(OMPI_COMM_TYPE_CLUSTER), size);
    CHECK(size_of_split(OMPI_COMM_TYPE_CORE) <= size_of_split(OMPI_COMM_TYPE_SOCKET));
    CHECK_EQUAL(MPI_Comm_c2f((MPI_Comm)MPI_INT), -1);
    unsigned char byte = rank == 1 ? 200 : 100;
    MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_BYTE, MPI_MAX, WORLD);
    CHECK_EQUAL(byte, 200);
#if OMPI_MAJOR_VERSION == 4
    int sum = 1;
    MPI_Request request;
    MPIX_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_EQUAL(sum, size);
#else
    CHECK_CLASS(MPIX_Comm_revoke(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
#endif
}
#endif

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CASE(long_texts_are_cut_to_the_callers_room);
    CASE(every_listed_hint_can_be_looked_up);
    CASE(handles_and_statuses_survive_fortran);
    CASE(only_the_faces_own_sentinels_are_special);
    CASE(what_is_no_handle_is_never_followed);
    CASE(predefined_callbacks_copy_or_do_not);
    CASE(tools_get_the_faces_constants);
#ifdef OPEN_MPI
    CASE(extensions_work_or_say_that_they_do_not);
#endif
    return cases_end();
}
