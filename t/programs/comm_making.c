/* Constructors of communicators, on four ranks: what they read, and what they leave behind. */
#include "api_cases.h"

#include <malloc.h>

static const char *program;

/* The sum of the world's ranks in the remote group, or else in the only one. Frees comm. */
static int sum_over(MPI_Comm comm)
{
    int sum = -1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
    return sum;
}

static MPI_Group every(int first, int stride)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{first, size - 1, stride}}, &group);
    MPI_Group_free(&world);
    return group;
}

static void only_the_leaders_need_know_the_remote_leader(void)
{
    MPI_Group ours = every(rank % 2, 2);
    MPI_Group theirs = every(!(rank % 2), 2);
    MPI_Comm inter;
    MPI_Intercomm_create_from_groups(ours, 1, theirs, rank / 2 == 1 ? 1 : -77, "leaders",
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &inter);
    CHECK_EQUAL(sum_over(inter), rank % 2 ? 2 : 4);
    CHECK_CLASS(MPI_Intercomm_create_from_groups(ours, rank / 2, theirs, -77, "bad", MPI_INFO_NULL,
                                                 MPI_ERRORS_RETURN, &inter),
                MPI_ERR_RANK);
    MPI_Group_free(&ours);
    MPI_Group_free(&theirs);
}

static void only_the_root_need_have_an_info(void)
{
    MPI_Info freed;
    MPI_Info_create(&freed);
    MPI_Info_free(&(MPI_Info){freed});
    MPI_Comm half;
    MPI_Comm inter;
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    for (int root_errs = 0; root_errs < 2; root_errs++) {
        MPI_Info info = (rank < 2) == root_errs ? freed : MPI_INFO_NULL;
        int code = (rank % 2 ? MPI_Comm_connect : MPI_Comm_accept)(port, info, 0, half, &inter);
        if (CHECK_CLASS(code, root_errs ? MPI_ERR_INFO : MPI_SUCCESS) && !root_errs)
            CHECK_EQUAL(sum_over(inter), rank % 2 ? 2 : 4);
        code =
            MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, info, 0, half, &inter, MPI_ERRCODES_IGNORE);
        if (CHECK_CLASS(code, root_errs ? MPI_ERR_INFO : MPI_SUCCESS) && !root_errs)
            MPI_Comm_disconnect(&inter);
    }
    MPI_Comm_free(&half);
}

/* Uses each of the three calls that take a tag. */
static void make_tagged(int tag, MPI_Comm made[3])
{
    char text[16];
    snprintf(text, sizeof text, "%d", tag);
    MPI_Group all = every(0, 1);
    MPI_Group ours = every(rank % 2, 2);
    MPI_Group theirs = every(!(rank % 2), 2);
    MPI_Comm_create_group(WORLD, all, tag, &made[0]);
    MPI_Comm_create_from_group(ours, text, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made[1]);
    MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, text, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                     &made[2]);
    MPI_Group_free(&all);
    MPI_Group_free(&ours);
    MPI_Group_free(&theirs);
}

static void check_tagged(MPI_Comm made[3])
{
    CHECK_EQUAL(sum_over(made[0]), 6);
    CHECK_EQUAL(sum_over(made[1]), rank % 2 ? 4 : 2);
    CHECK_EQUAL(sum_over(made[2]), rank % 2 ? 2 : 4);
}

/* Rank 1 has freed the first communicators when the second are made, and the others have not. */
static void a_tag_may_be_used_again_at_any_time(void)
{
    MPI_Comm first[3];
    MPI_Comm second[3];
    for (int round = 0; round < 3; round++) {
        make_tagged(7, first);
        for (int i = 0; i < 3 && rank == 1; i++)
            MPI_Comm_free(&first[i]);
        make_tagged(7, second);
        check_tagged(second);
        for (int i = 0; i < 3 && rank != 1; i++)
            MPI_Comm_free(&first[i]);
    }
}

static void a_tag_leaves_nothing_behind(void)
{
    enum {
        SETTLED = 20,
        TAGS = 300,
        BYTES_FOR_A_TAG = 40,
    };
    long before = 0;
    for (int tag = 0; tag < SETTLED + TAGS; tag++) {
        MPI_Comm made[3];
        if (tag == SETTLED)
            before = (long)mallinfo2().uordblks;
        make_tagged(tag, made);
        check_tagged(made);
    }
    CHECK((long)mallinfo2().uordblks - before < TAGS * BYTES_FOR_A_TAG);
}

int main(int argc, char **argv)
{
    (void)argc;
    program = argv[0];
    cases_begin(MPI_THREAD_SINGLE);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    CASE(only_the_leaders_need_know_the_remote_leader);
    CASE(only_the_root_need_have_an_info);
    CASE(a_tag_may_be_used_again_at_any_time);
    CASE(a_tag_leaves_nothing_behind);
    return cases_end();
}
