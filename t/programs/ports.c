/* usage: ports CASE [WORDS...]
 *
 * Servers and clients, started as separate jobs. A port's name passes through the file "port". */
#include "witness.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

static char port[MPI_MAX_PORT_NAME];

static void open_port(void)
{
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        post_text("port", port);
    }
}

static void greet(MPI_Comm inter)
{
    int one = 1;
    int others = 0;
    int expected = 0;
    MPI_Comm_remote_size(inter, &expected);
    REQUIRE(MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter) == MPI_SUCCESS);
    REQUIRE(others == expected);
}

/* serve COUNT: accepts that many clients, but only once the file "go" exists. */
static void serve(int argc, char **argv)
{
    open_port();
    await_file("go");
    for (long i = 0; i < number_or(argc, argv, 2, 1); i++) {
        MPI_Comm client;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
        greet(client);
        MPI_Comm_disconnect(&client);
    }
    if (rank_in(MPI_COMM_WORLD) == 0)
        puts("served");
}

/* Closes its port, and then stays out of MPI until the file "go" exists. */
static void shut(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Close_port(port);
    post_text("port", port);
    await_file("go");
}

static int connect_with(const char *timeout, MPI_Comm *server)
{
    MPI_Info info;
    MPI_Info_create(&info);
    if (timeout)
        MPI_Info_set(info, "timeout", timeout);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    await_text("port", port, sizeof port);
    int error = MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, server);
    MPI_Info_free(&info);
    return error;
}

/* call [TIMEOUT]: every rank prints "connected", or why not. */
static void call(int argc, char **argv)
{
    MPI_Comm server;
    int error = connect_with(argc > 2 ? argv[2] : NULL, &server);
    if (error) {
        REQUIRE(class_of(error) == MPI_ERR_PORT && server == MPI_COMM_NULL);
        print_error(error);
        return;
    }
    greet(server);
    MPI_Comm_disconnect(&server);
    puts("connected");
}

/* die connected|disconnected */
static void die(int argc, char **argv)
{
    MPI_Comm server;
    REQUIRE(argc == 3 && connect_with(NULL, &server) == MPI_SUCCESS);
    greet(server);
    if (strcmp(argv[2], "disconnected") == 0)
        MPI_Comm_disconnect(&server);
    await_file("greeted");
    raise(SIGKILL);
}

/* survive connected|disconnected: the server of a client that dies. */
static void survive(int argc, char **argv)
{
    REQUIRE(argc == 3);
    MPI_Comm client;
    open_port();
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    greet(client);
    MPI_Barrier(MPI_COMM_WORLD);
    post_text("greeted", "");
    if (strcmp(argv[2], "connected") == 0) {
        static char bytes[1 << 20];
        MPI_Comm_set_errhandler(client, MPI_ERRORS_RETURN);
        int error = MPI_Recv(bytes, 1, MPI_BYTE, 1, 0, client, MPI_STATUS_IGNORE);
        REQUIRE(class_of(error) == MPI_ERR_PROC_ABORTED);
        REQUIRE(MPI_Send(bytes, sizeof bytes, MPI_BYTE, 0, 0, client));
        /* The leaders had a link, so this one knows that the other died, and did not just exit. */
        REQUIRE(rank_in(MPI_COMM_WORLD) != 0 || MPI_Send(bytes, 1, MPI_BYTE, 0, 0, client));
        REQUIRE(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, client, MPI_STATUS_IGNORE));
        REQUIRE(MPI_Barrier(client));
    }
    MPI_Comm_disconnect(&client);
    await_file("go");
    all_pairs_talk(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0)
        puts("survived");
}

/* publish SERVICE: serves one client under that name. */
static void publish(int argc, char **argv)
{
    REQUIRE(argc == 3);
    MPI_Comm client;
    char pid[16];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(argv[2], MPI_INFO_NULL, port);
    snprintf(pid, sizeof pid, "%d", getpid());
    post_text("published", pid);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client);
    MPI_Unpublish_name(argv[2], MPI_INFO_NULL, port);
    greet(client);
    MPI_Comm_disconnect(&client);
}

static void look_up(int argc, char **argv)
{
    REQUIRE(argc == 3);
    MPI_Comm server;
    MPI_Lookup_name(argv[2], MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &server);
    greet(server);
    MPI_Comm_disconnect(&server);
    puts("connected");
}

/* join listen|dial: the socket must afterwards carry the user's bytes, and only those. */
static void join(int argc, char **argv)
{
    REQUIRE(argc == 3);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
    int end = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(end >= 0);
    if (strcmp(argv[2], "listen") == 0) {
        REQUIRE(!bind(end, (struct sockaddr *)&address, sizeof address) && !listen(end, 1));
        end = accept(end, NULL, NULL);
    } else {
        while (connect(end, (struct sockaddr *)&address, sizeof address) != 0)
            usleep(2000);
    }
    MPI_Comm other;
    char word[6] = "";
    MPI_Comm_join(end, &other);
    REQUIRE(write(end, "after", 5) == 5 && read(end, word, 5) == 5 && strcmp(word, "after") == 0);
    greet(other);
    MPI_Comm_disconnect(&other);
    puts("joined");
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"serve", serve},     {"shut", shut},       {"call", call},
        {"die", die},         {"survive", survive}, {"publish", publish},
        {"look-up", look_up}, {"join", join},       {NULL, NULL},
    };
    return run_case(cases, argc, argv);
}
