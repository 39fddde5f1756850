/* usage: three_jobs A|B|C
 *
 * Three jobs that share only port names, through files. A accepts B and they merge; that
 * communicator accepts C and merges; then every rank broadcasts, and all pairs talk. The last rank
 * of C prints the size, and its transport to the last rank of B. */
#include "witness.h"

static MPI_Comm merge(MPI_Comm inter, bool high)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(inter, high, &merged);
    MPI_Comm_free(&inter);
    return merged;
}

static MPI_Comm accept_job(MPI_Comm comm, const char *file)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank_in(comm) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        post_text(file, port);
    }
    MPI_Comm inter;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, comm, &inter);
    if (rank_in(comm) == 0) {
        MPI_Close_port(port);
        unlink(file);
    }
    return merge(inter, false);
}

static MPI_Comm connect_job(const char *file)
{
    char port[MPI_MAX_PORT_NAME] = "";
    int root = size_of(MPI_COMM_WORLD) / 2;
    if (rank_in(MPI_COMM_WORLD) == root)
        await_text(file, port, sizeof port);
    MPI_Comm inter;
    MPI_Comm_connect(port, MPI_INFO_NULL, root, MPI_COMM_WORLD, &inter);
    return merge(inter, true);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    char job = argv[1][0];
    MPI_Init(&argc, &argv);
    MPI_Comm all;
    if (job == 'C') {
        all = connect_job("port-for-C");
    } else {
        MPI_Comm two =
            job == 'A' ? accept_job(MPI_COMM_WORLD, "port-for-B") : connect_job("port-for-B");
        all = accept_job(two, "port-for-C");
        MPI_Comm_free(&two);
    }

    int size = size_of(all);
    for (int root = 0; root < size; root++) {
        char bytes[3000] = "";
        if (rank_in(all) == root)
            stamp(bytes, sizeof bytes, (uint64_t)root);
        MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, root, all);
        REQUIRE(has_stamp(bytes, sizeof bytes, (uint64_t)root));
    }
    all_pairs_talk(all);
    if (rank_in(all) == size - 1)
        printf("%d joined over %s\n", size, transport_to(all, size - size_of(MPI_COMM_WORLD) - 1));
    MPI_Barrier(all);
    MPI_Comm_disconnect(&all);
    MPI_Finalize();
    return 0;
}
