/* Groups, communicators, attributes, info and topologies, on four ranks. */
#include "api_cases.h"

static void check_members(MPI_Group group, const char *expected)
{
    MPI_Group world;
    int count;
    int ranks[] = {0, 1, 2, 3};
    int in_world[4];
    char text[5] = "";
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &count);
    MPI_Group_translate_ranks(group, count, ranks, world, in_world);
    for (int i = 0; i < count; i++)
        text[i] = (char)('0' + in_world[i]);
    CHECK_TEXT(text, expected);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

/* Checks who is in a communicator and that it works, then frees it. NULL means none. */
static void check_comm(MPI_Comm comm, const char *expected)
{
    if (!CHECK_EQUAL(comm != MPI_COMM_NULL, expected != NULL) || !expected)
        return;
    MPI_Group group;
    int inter;
    int heard;
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    check_members(group, expected);
    MPI_Allreduce(&(int){1}, &heard, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(heard, strlen(expected));
    MPI_Comm_free(&comm);
}

static MPI_Group group_of(int count, const int *ranks)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static void groups_keep_the_order_that_the_standard_gives(void)
{
    MPI_Group a = group_of(3, (int[]){3, 0, 2});
    MPI_Group b = group_of(3, (int[]){2, 1, 3});
    MPI_Group made;
    int result;
    MPI_Group_union(a, b, &made);
    check_members(made, "3021");
    MPI_Group_intersection(a, b, &made);
    check_members(made, "32");
    MPI_Group_difference(a, a, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    MPI_Group_range_excl(a, 1, (int[][3]){{2, 0, -2}}, &made);
    check_members(made, "0");
    MPI_Group_range_incl(a, 1, (int[][3]){{2, 0, -1}}, &made);
    MPI_Group_compare(a, made, &result);
    CHECK_EQUAL(result, MPI_SIMILAR);
    check_members(made, "203");
    int ranks[2];
    MPI_Group_translate_ranks(a, 2, (int[]){MPI_PROC_NULL, 1}, b, ranks);
    CHECK(ranks[0] == MPI_PROC_NULL && ranks[1] == MPI_UNDEFINED);
    MPI_Group_free(&a);
    MPI_Group_free(&b);
}

static void every_constructor_makes_a_working_communicator(void)
{
    MPI_Comm made;
    MPI_Request request;
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : rank % 2, -rank, &made);
    check_comm(made, (const char *[]){"20", NULL, "20", "3"}[rank]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, rank % 2, MPI_INFO_NULL, &made);
    check_comm(made, "0213");
    MPI_Group group = group_of(2, (int[]){3, 1});
    MPI_Comm_create(WORLD, group, &made);
    check_comm(made, rank % 2 ? "31" : NULL);
    for (int again = 0; rank % 2 && again < 2; again++) {
        MPI_Comm_create_group(WORLD, group, 7, &made);
        check_comm(made, "31");
    }
    MPI_Group_free(&group);
    MPI_Comm_idup(WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int result;
    MPI_Comm_compare(WORLD, made, &result);
    CHECK_EQUAL(result, MPI_CONGRUENT);
    check_comm(made, "0123");
}

static void intercommunicators_divide_too(void)
{
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Comm made;
    MPI_Comm_split(WORLD, rank / 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 0, &inter);
    MPI_Comm_dup(inter, &made);
    check_comm(made, rank < 2 ? "23" : "01");
    MPI_Comm_split(inter, rank == 3 ? 2 : rank % 2, 0, &made);
    check_comm(made, (const char *[]){"2", NULL, "0", NULL}[rank]);
    MPI_Group group = rank < 2 ? group_of(2, (int[]){1, 0}) : group_of(1, (int[]){3});
    MPI_Comm_create(inter, group, &made);
    check_comm(made, (const char *[]){"3", "3", NULL, "10"}[rank]);
    MPI_Group_free(&group);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void a_hundred_thousand_communicators_keep_their_messages_apart(void)
{
    enum {
        MANY = 100000,
        STEP = 97
    };
    static MPI_Comm comms[MANY];
    static MPI_Request requests[MANY / STEP + 1];
    static int numbers[MANY];
    for (int i = 0; i < MANY; i++)
        MPI_Comm_dup(i % 3 ? comms[i / 2] : WORLD, &comms[i]);
    for (int i = 0; i < MANY; i += STEP) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, right, 0, comms[i], &requests[i / STEP]);
    }
    for (int i = MANY / STEP * STEP; i >= 0; i -= STEP) {
        int number;
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
    MPI_Waitall(MANY / STEP + 1, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
        MPI_Comm_free(&comms[i]);
}

static char deleted[16];

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)keyval;
    (void)state;
    int members;
    strncat(deleted, value, 1);
    return MPI_Comm_size(comm, &members);
}

static void attributes_are_copied_and_deleted_in_order(void)
{
    static char letters[] = "abc";
    MPI_Comm comm;
    MPI_Comm copy;
    int copied;
    int private;
    int found;
    void *value;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &copied, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &private, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_attr(comm, copied, &letters[0]);
    MPI_Comm_set_attr(comm, copied, &letters[1]);
    MPI_Comm_set_attr(comm, private, &letters[2]);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_attr(copy, private, &value, &found);
    CHECK(!found);
    MPI_Comm_free_keyval(&copied);
    MPI_Comm_free_keyval(&private);
    CHECK_EQUAL(copied, MPI_KEYVAL_INVALID);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
    CHECK_TEXT(deleted, "acbb");

    MPI_Comm_get_attr(WORLD, MPI_IO, &value, &found);
    CHECK(found && *(int *)value == MPI_ANY_SOURCE);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, &found);
    CHECK(found && *(int *)value >= 32767);
}

static const char *value_of(MPI_Info info, const char *key)
{
    static char value[MPI_MAX_INFO_VAL + 1];
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    return found ? value : "(absent)";
}

static void info_goes_in_and_comes_back(void)
{
    MPI_Info info;
    MPI_Comm comm;
    char key[MPI_MAX_INFO_KEY + 1];
    char cut[3];
    int room = sizeof cut;
    int found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gone", "1");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_delete(info, "gone");
    MPI_Info_get_nthkey(info, 0, key);
    MPI_Info_get_string(info, key, &room, cut, &found);
    CHECK_TEXT(cut, "tr");
    CHECK_EQUAL(room, 5);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    CHECK_TEXT(value_of(info, "mpi_assert_no_any_tag"), "true");
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
    CHECK_TEXT(value_of(MPI_INFO_ENV, "maxprocs"), "4");
}

static void links_are_described_but_not_inherited(void)
{
    MPI_Info info;
    MPI_Comm alone;
    char key[32];
    MPI_Sendrecv(NULL, 0, MPI_INT, right, 0, NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    snprintf(key, sizeof key, "skiff_link_%d", left);
    MPI_Comm_get_info(WORLD, &info);
    CHECK(strncmp(value_of(info, key), "shm", 3) == 0);
    MPI_Info_set(info, "skiff_link_9", "tcp");
    MPI_Comm_dup_with_info(MPI_COMM_SELF, info, &alone);
    MPI_Info_free(&info);
    MPI_Comm_get_info(alone, &info);
    CHECK_TEXT(value_of(info, "skiff_link_9"), "(absent)");
    MPI_Info_free(&info);
    MPI_Comm_free(&alone);
}

static void a_grid_wraps_only_where_it_is_periodic(void)
{
    MPI_Comm grid;
    MPI_Comm column;
    int dims[2] = {0, 0};
    int source;
    int dest;
    int kind;
    MPI_Dims_create(4, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, (int[]){1, 0}, 0, &grid);
    MPI_Cart_shift(grid, 0, 3, &source, &dest);
    CHECK(source == (rank ^ 2) && dest == (rank ^ 2));
    MPI_Cart_shift(grid, 1, 1, &source, &dest);
    CHECK_EQUAL(dest, rank % 2 ? MPI_PROC_NULL : rank + 1);
    MPI_Cart_rank(grid, (int[]){-1, 1}, &dest);
    CHECK_EQUAL(dest, 3);
    MPI_Cart_sub(grid, (int[]){1, 0}, &column);
    MPI_Topo_test(column, &kind);
    CHECK_EQUAL(kind, MPI_CART);
    check_comm(column, rank % 2 ? "13" : "02");
    MPI_Cart_sub(grid, (int[]){0, 0}, &column);
    CHECK(column != MPI_COMM_NULL && !MPI_Cartdim_get(column, &kind) && kind == 0);
    check_comm(column, (const char *[]){"0", "1", "2", "3"}[rank]);
    MPI_Comm_free(&grid);
}

static void graphs_tell_each_rank_its_neighbors(void)
{
    MPI_Comm graph;
    int neighbors[2] = {-1, -1};
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &graph);
    if (rank < 3) {
        MPI_Graph_neighbors(graph, 0, 2, neighbors);
        CHECK(neighbors[0] == 2 && neighbors[1] == 1);
    }
    check_comm(graph, rank < 3 ? "012" : NULL);

    /* Rank 2 alone describes a ring. */
    int weights[2];
    MPI_Dist_graph_create(
        WORLD, rank == 2 ? 4 : 0, (int[]){0, 1, 2, 3}, (int[]){1, 1, 1, 1}, (int[]){1, 2, 3, 0},
        rank == 2 ? (int[]){10, 11, 12, 13} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors(graph, 1, &neighbors[0], &weights[0], 1, &neighbors[1], &weights[1]);
    CHECK(neighbors[0] == left && weights[0] == 10 + left);
    CHECK(neighbors[1] == right && weights[1] == 10 + rank);
    MPI_Comm_free(&graph);

    int *volatile unweighted = MPI_UNWEIGHTED; /* gcc would take the constant for an empty array */
    int weighted;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, unweighted, 1, &right, unweighted,
                                   MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &neighbors[0], &neighbors[1], &weighted);
    CHECK(neighbors[0] == 1 && neighbors[1] == 1 && !weighted);
    MPI_Comm_free(&graph);
}

static void handles_survive_being_integers(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(WORLD)) == WORLD);
    check_comm(MPI_Comm_fromint(MPI_Comm_toint(comm)), "0123");
#if defined(SKIFF_MPI_H) || defined(MPICH)
    MPI_Comm_dup(WORLD, &comm);
    check_comm(MPI_Comm_f2c(MPI_Comm_c2f(comm)), "0123");
    MPI_Status status = {.MPI_TAG = 5};
    MPI_Fint words[MPI_F_STATUS_SIZE];
    MPI_Status_c2f(&status, words);
    CHECK_EQUAL(words[MPI_F_TAG], 5);
    MPI_F08_status modern;
    MPI_Status_c2f08(&status, &modern);
    CHECK_EQUAL(modern.MPI_TAG, 5);
    MPI_Aint bound;
    MPI_Type_ub(MPI_DOUBLE, &bound);
    CHECK_EQUAL(bound, sizeof(double));
#endif
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    CASE(groups_keep_the_order_that_the_standard_gives);
    CASE(every_constructor_makes_a_working_communicator);
    CASE(intercommunicators_divide_too);
    CASE(a_hundred_thousand_communicators_keep_their_messages_apart);
    CASE(attributes_are_copied_and_deleted_in_order);
    CASE(info_goes_in_and_comes_back);
    CASE(links_are_described_but_not_inherited);
    CASE(a_grid_wraps_only_where_it_is_periodic);
    CASE(graphs_tell_each_rank_its_neighbors);
    CASE(handles_survive_being_integers);
    return cases_end();
}
