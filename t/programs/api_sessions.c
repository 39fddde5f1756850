/* Sessions before, around and after the world, and what MPI_Finalize does on its way out. */
#include "api_cases.h"

static MPI_Session open_session(void)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    return session;
}

/* Passes a buffered message round a communicator of the session's, then ends the session. */
static void use_and_close(MPI_Session session)
{
    MPI_Group group;
    MPI_Comm comm;
    char name[MPI_MAX_PSET_NAME_LEN];
    int members;
    int me;
    int heard;
    CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://NONE", &group), MPI_ERR_ARG);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &(int){sizeof name}, name);
    CHECK_TEXT(name, "mpi://WORLD");
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_size(comm, &members);
    MPI_Comm_rank(comm, &me);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(&me, 1, MPI_INT, (me + 1) % members, 0, comm);
    MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQUAL((heard + 1) % members, me);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

static int clean_up(MPI_Comm comm, int keyval, void *cleaned, void *state)
{
    (void)comm;
    (void)keyval;
    (void)state;
    int finalized;
    MPI_Finalized(&finalized);
    *(bool *)cleaned = !finalized;
    return MPI_Barrier(WORLD);
}

static int environment_keys(void)
{
    MPI_Info info;
    int keys;
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_get_nkeys(info, &keys);
    MPI_Info_free(&info);
    return keys;
}

int main(void)
{
    int flag;
    int keys = environment_keys();
    for (int round = 0; round < 3; round++)
        use_and_close(open_session());
    MPI_Initialized(&flag);
    CHECK(!flag);

    MPI_Session around = open_session();
    cases_begin(MPI_THREAD_SINGLE);
    use_and_close(open_session());
    CHECK_EQUAL(environment_keys(), keys);
    int keyval;
    bool cleaned = false;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &cleaned);
    MPI_Finalize();
    MPI_Finalized(&flag);
    CHECK(flag && cleaned);
    use_and_close(around);

    use_and_close(open_session());
    if (rank == 0 && tap.failed_checks == 0)
        puts("ok");
    return tap.failed_checks ? EXIT_FAILURE : EXIT_SUCCESS;
}
