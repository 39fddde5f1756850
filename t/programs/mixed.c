/* usage: mixed [CHILD-COMMAND...]
 *
 * For jobs whose ranks are of different releases. It makes a communicator in every way, and uses
 * each. With a command, it first spawns two copies of that and merges with them. */
#include "exchange.h"

enum {
    CHILDREN = 2,
    COUNT = 20000,
};

static void exercise(MPI_Comm comm)
{
    static int values[COUNT];
    int rank = rank_in(comm);
    int size = size_of(comm);
    all_pairs_exchange(comm, 1, 1);
    for (int i = 0; i < COUNT; i++)
        values[i] = i + rank;

    /* Blocking and non-blocking collectives are under way together. */
    MPI_Request requests[2];
    int last = rank;
    int most = rank;
    MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, comm, &requests[0]);
    MPI_Bcast(&last, 1, MPI_INT, size - 1, comm);
    MPI_Ibarrier(comm, &requests[1]);
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    REQUIRE(last == size - 1 && most == size - 1);
    for (int i = 0; i < COUNT; i++)
        REQUIRE(values[i] == size * i + size * (size - 1) / 2);
}

static void use_up(MPI_Comm *comm, int size)
{
    REQUIRE(size_of(*comm) == size);
    exercise(*comm);
    MPI_Comm_free(comm);
}

static void make_from_groups(MPI_Comm all)
{
    int size = size_of(all);
    MPI_Comm made;
    MPI_Group whole;
    MPI_Group reversed;
    MPI_Comm_group(all, &whole);
    MPI_Group_range_incl(whole, 1, (int[][3]){{size - 1, 0, -1}}, &reversed);
    MPI_Comm_create(all, reversed, &made);
    use_up(&made, size);
    /* A tag may be used again. */
    for (int i = 0; i < 3; i++) {
        MPI_Comm_create_group(all, reversed, i / 2, &made);
        use_up(&made, size);
        MPI_Comm_create_from_group(reversed, i / 2 ? "second" : "first", MPI_INFO_NULL,
                                   MPI_ERRORS_ARE_FATAL, &made);
        use_up(&made, size);
    }
    MPI_Group_free(&reversed);
    MPI_Group_free(&whole);
}

static void merge_and_use_up(MPI_Comm *inter, bool high, int size)
{
    MPI_Comm made;
    MPI_Intercomm_merge(*inter, high, &made);
    MPI_Comm_free(inter);
    use_up(&made, size);
}

static void make_from_halves(MPI_Comm all)
{
    int size = size_of(all);
    int side = rank_in(all) % 2;
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Group groups[2];
    MPI_Comm_split(all, side, 0, &half);
    MPI_Intercomm_create(half, 0, all, !side, 7, &inter);
    MPI_Comm_group(inter, &groups[0]);
    MPI_Comm_remote_group(inter, &groups[1]);
    merge_and_use_up(&inter, side, size);
    MPI_Intercomm_create_from_groups(groups[0], 0, groups[1], 0, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &inter);
    merge_and_use_up(&inter, !side, size);
    MPI_Group_free(&groups[0]);
    MPI_Group_free(&groups[1]);
    use_up(&half, (size + !side) / 2);
}

static void make_topologies(MPI_Comm all)
{
    int rank = rank_in(all);
    int size = size_of(all);
    MPI_Comm made;
    MPI_Comm grid;
    MPI_Cart_create(all, 2, (int[]){1, size}, (int[]){false, true}, false, &grid);
    MPI_Cart_sub(grid, (int[]){false, true}, &made);
    use_up(&made, size);
    use_up(&grid, size);
    MPI_Dist_graph_create(all, 1, &rank, &(int){1}, &(int){(rank + 1) % size}, &(int){1},
                          MPI_INFO_NULL, false, &made);
    int left = -1;
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &left, 1, MPI_INT, made);
    REQUIRE(left == (rank + size - 1) % size);
    use_up(&made, size);
}

static void make_every_kind(MPI_Comm all)
{
    int size = size_of(all);
    MPI_Comm made;
    MPI_Request request;
    exercise(all);
    MPI_Comm_dup(all, &made);
    use_up(&made, size);
    MPI_Comm_idup(all, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use_up(&made, size);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    use_up(&made, size);
    make_from_groups(all);
    make_from_halves(all);
    make_topologies(all);
    exercise(all);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm inter;
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Comm_get_parent(&inter);
    bool is_child = inter != MPI_COMM_NULL;
    if (argc > 1)
        MPI_Comm_spawn(argv[1], argv + 2, CHILDREN, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    if (inter != MPI_COMM_NULL)
        MPI_Intercomm_merge(inter, is_child, &all);
    make_every_kind(all);

    if (rank_in(all) == 0)
        printf("%d over %s\n", size_of(all), transport_to(all, size_of(all) - 1));
    MPI_Barrier(all);
    if (inter != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&all);
        MPI_Comm_disconnect(&inter);
    }
    MPI_Finalize();
    return 0;
}
