/* What a daemon knows of a rank. With arguments this is a rank for t/272-rounds.t, which has the
 * run-time environment and nothing above it, and takes these steps in turn:
 *
 *     touch FILE, await FILE, key and crowded (print them), ask RANK COUNT (prints the last
 * answer), look RANK (asks for its card, and does not wait), stale (prints whether any card has
 * come) */
#include "lib/tap.h"
#include "mpi/rte/rte.h"
#include "run/node/node.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

static void check_backlog(const struct sockaddr *any, socklen_t size)
{
    struct sockaddr_in6 bound = {0};
    int listener = socket(any->sa_family, SOCK_STREAM, 0);
    CHECK(bind(listener, any, size) == 0 && listen(listener, 1) == 0);
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    uint16_t port = ntohs(bound.sin6_port);
    CHECK(!backlog_exists(port));

    struct sockaddr_in address = {AF_INET, bound.sin6_port, {htonl(INADDR_LOOPBACK)}, {0}};
    int caller = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(caller, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1) == 1);
    CHECK(backlog_exists(port));
    int accepted = accept(listener, NULL, NULL);
    CHECK(!backlog_exists(port));
    close(listener);
    CHECK(!backlog_exists(port));
    close(accepted);
    close(caller);
}

static void a_call_is_in_the_backlog_until_it_is_accepted(void)
{
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 both = {.sin6_family = AF_INET6};
    check_backlog((struct sockaddr *)&four, sizeof four);
    check_backlog((struct sockaddr *)&both, sizeof both);
}

static long answers;
static enum rank_state last_state;
static bool card_came;

static void hear_state(struct name name, enum rank_state state)
{
    (void)name;
    answers++;
    last_state = state;
}

static void hear_card(struct name name, struct reader card)
{
    (void)name;
    (void)card;
    card_came = true;
}

static struct name rank_named(const char *text)
{
    return (struct name){rte_self.name.job, strtoul(text, NULL, 10)};
}

static void ask(struct name name, long count)
{
    for (long i = 0; i < count; i++)
        rte_inquire(name);
    for (answers = 0; answers < count;)
        uv_run(rte_loop, UV_RUN_ONCE);
    puts(last_state == RANK_STATE_GONE ? "gone" : "alive");
}

static int be_rank(char **steps)
{
    if (rte_open() != MPI_SUCCESS)
        rte_abort(EXIT_FAILURE, failure_text());
    rte_listener.state = hear_state;
    rte_listener.card = hear_card;
    rte_publish(&(struct buffer){.data = (char[]){"card"}, .size = 4}, 1);
    for (const char *step; (step = *steps++);) {
        if (strcmp(step, "touch") == 0) {
            close(creat(*steps++, DEFFILEMODE));
        } else if (strcmp(step, "await") == 0) {
            for (const char *file = *steps++; access(file, F_OK) < 0;)
                usleep(2000);
        } else if (strcmp(step, "key") == 0) {
            printf("%" PRIx64 "\n", hash_bytes(rte_self.key, sizeof rte_self.key));
        } else if (strcmp(step, "crowded") == 0) {
            puts(rte_self.crowded ? "on" : "off");
        } else if (strcmp(step, "look") == 0) {
            rte_lookup(rank_named(*steps++));
        } else if (strcmp(step, "stale") == 0) {
            puts(card_came ? "stale card" : "no card");
        } else {
            ask(rank_named(steps[0]), strtol(steps[1], NULL, 10));
            steps += 2;
        }
    }
    rte_close();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return be_rank(argv + 1);
    TEST(a_call_is_in_the_backlog_until_it_is_accepted);
    return tap_done();
}
