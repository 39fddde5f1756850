/* Three ranks. Rank 0 records its own handshake with rank 1, and then calls that same socket as
 * strangers would. Rank 1 waits in MPI meanwhile, and must still take rank 2's first call. */
#include "witness.h"

#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    IDLE_CALLS = 300,
    DESCRIPTORS_MAX = 120,
    HEADER_SIZE = 5,
    HELLO = 1,
    CHALLENGE = 2,
};

static struct sockaddr_storage target;
static socklen_t target_size;
static int recorded_socket = -1;
static char recording[4096];
static size_t recording_size;

/* It stands in front of the C library's, for the MPI library too. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    ssize_t sent = syscall(SYS_sendmsg, fd, message, flags);
    const char *bytes = message->msg_iov[0].iov_base;
    if (sent > HEADER_SIZE && recorded_socket < 0 && bytes[HEADER_SIZE - 1] == HELLO) {
        recorded_socket = fd;
        target_size = sizeof target;
        REQUIRE(getpeername(fd, (struct sockaddr *)&target, &target_size) == 0);
    }
    if (sent > 0 && fd == recorded_socket && recording_size + (size_t)sent < sizeof recording) {
        memcpy(recording + recording_size, bytes, (size_t)sent);
        recording_size += (size_t)sent;
    }
    return sent;
}

static int call(const void *bytes, size_t size)
{
    int made = socket(target.ss_family, SOCK_STREAM, 0);
    REQUIRE(made >= 0 && connect(made, (struct sockaddr *)&target, target_size) == 0);
    REQUIRE(size == 0 || send(made, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
    return made;
}

/* Reads until the other end hangs up. All that it may have said is one message, of that type. */
static void expect_hang_up(int socket, int type)
{
    char answer[4096] = "";
    size_t size = 0;
    for (ssize_t more; (more = read(socket, answer + size, sizeof answer - size)) > 0;)
        size += (size_t)more;
    uint32_t body_size = 0;
    memcpy(&body_size, answer, sizeof body_size);
    REQUIRE(size == 0 || (size == HEADER_SIZE + body_size && (!body_size || answer[4] == type)));
    close(socket);
}

static void pester(void)
{
    REQUIRE(recording_size > 100);
    char noise[2048];
    for (uint64_t seed = 0; seed < 50; seed++) {
        stamp(noise, sizeof noise, seed);
        /* Half of them begin as a hello would. */
        if (seed % 2)
            memcpy(noise, recording, HEADER_SIZE);
        expect_hang_up(call(noise, sizeof noise), 0);
    }
    for (size_t size = 1; size < 100; size += 7)
        close(call(recording, size));
    expect_hang_up(call(recording, recording_size), CHALLENGE);
    for (int i = 0; i < IDLE_CALLS; i++)
        call(recording, i % 3 ? 0 : (size_t)i % 80);

    uint32_t hello_size = 0;
    memcpy(&hello_size, recording, sizeof hello_size);
    for (int i = 0; i < IDLE_CALLS; i++)
        call(recording, HEADER_SIZE + hello_size);
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD);
    int value = 42;
    if (rank == 0) {
        MPI_Ssend(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
        pester();
        post_text("pestered", "");
    } else if (rank == 1) {
        for (int i = 0; i < 2; i++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(value == 42);
        }
        REQUIRE(count_descriptors() < DESCRIPTORS_MAX);
        unlink("pestered");
    } else {
        await_file("pestered");
        MPI_Ssend(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    }
    all_pairs_talk(MPI_COMM_WORLD);
    if (rank == 0)
        puts("undisturbed");
    MPI_Finalize();
    return 0;
}
