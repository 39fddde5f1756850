/* What goes on while other ranks are stopped, or stay outside MPI. Rank 0 prints "ok".
 *
 *     verbs_stalls stopped     three ranks talk, with all that they can post stuck at the others
 *     verbs_stalls away WARM   rank 1's progress thread serves it, after WARM exchanges each time
 *     verbs_stalls churn       the same while it forks and unmaps
 *     verbs_stalls still       rank 0 has lent rings to three that are stopped, gone and away
 *     verbs_stalls alternate   two ranks take turns of 5 ms away and 20 exchanges */
#include "verbs_trial.h"

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define WORLD MPI_COMM_WORLD

enum {
    SMALL = 8,
    MEDIUM = 8000,
    LARGE = 2 << 20,
    TALKERS = 3,
    /* Two talkers leave room for 16 frames at a receiver, and the third sends more than that. */
    FLOOD = 120,
    STUCK = 24,
    LARGE_SENDERS = 4,
};

enum tag {
    TAG_PASS,
    TAG_STUCK,
    TAG_LARGE,
};

static char data[LARGE];

static void exchange(int peer, size_t size, int count)
{
    for (int i = 0; i < count; i++) {
        pass(data, size, 0, peer, 2 * (uint64_t)i);
        pass(data, size, peer, 0, 2 * (uint64_t)i + 1);
    }
}

static void say_ok(void)
{
    if (rank_in(WORLD) == 0)
        puts("ok");
}

/* Adds up what the function makes of the status file of each of a process's threads. */
static long sum_over_threads(pid_t pid, long (*value)(const char *status))
{
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/task/*/status", pid);
    glob_t files;
    REQUIRE(glob(text, 0, NULL, &files) == 0);
    long sum = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        REQUIRE(file);
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
        sum += value(text);
    }
    globfree(&files);
    return sum;
}

static long is_running(const char *status)
{
    return !strstr(status, "State:\tT");
}

static long progress_sleeps(const char *status)
{
    const char *field = "\nvoluntary_ctxt_switches:";
    const char *count = strstr(status, "skiff-progress") ? strstr(status, field) : NULL;
    return count ? strtol(count + strlen(field), NULL, 10) : 0;
}

static void call_fake(const char *name)
{
    const char *library = getenv("SKIFF_VERBS_LIBRARY");
    if (!library)
        return;
    void (*function)(void) = NULL;
    *(void **)&function = dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), name);
    function();
}

/* A process that was stopped inside the fake would keep all others out of it. */
static void stop(const pid_t *pids, int count)
{
    call_fake("fabric_lock");
    for (int i = 0; i < count; i++)
        REQUIRE(kill(pids[i], SIGSTOP) == 0);
    for (int i = 0; i < count; i++) {
        while (sum_over_threads(pids[i], is_running) > 0)
            usleep(1000);
    }
    call_fake("fabric_unlock");
}

static void be_stopped(int rank)
{
    MPI_Request large = MPI_REQUEST_NULL;
    stamp(data, LARGE, (uint64_t)rank);
    if (rank < TALKERS + LARGE_SENDERS)
        MPI_Isend(data, LARGE, MPI_BYTE, 0, TAG_LARGE, WORLD, &large);
    for (int talker = 0; talker < TALKERS; talker++)
        MPI_Ssend(&(pid_t){getpid()}, 1, MPI_INT, talker, TAG_PASS, WORLD);

    char message[MEDIUM];
    for (int i = 0; i < (TALKERS - 1) * FLOOD; i++)
        pass(message, SMALL, 1 + i / FLOOD, rank, (uint64_t)(i % FLOOD));
    for (int i = 0; i < 2 * STUCK; i++) {
        MPI_Recv(message, MEDIUM, MPI_BYTE, 0, TAG_STUCK, WORLD, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(message, i < STUCK ? SMALL : MEDIUM, (uint64_t)i));
    }
    MPI_Wait(&large, MPI_STATUS_IGNORE);
}

/* The stopped ranks hold its send buffers, and the memory that it may register for receiving. */
static void talk_past_the_stopped(const pid_t *pids, int ranks)
{
    static char messages[2 * STUCK][MEDIUM];
    static char large[LARGE_SENDERS][LARGE];
    MPI_Request *requests = allocate((size_t)ranks * 2 * STUCK * sizeof(MPI_Request));
    int count = 0;
    for (; count < LARGE_SENDERS; count++)
        MPI_Irecv(large[count], LARGE, MPI_BYTE, TALKERS + count, TAG_LARGE, WORLD,
                  &requests[count]);
    exchange(1, SMALL, 20);
    for (int i = 0; i < 2 * STUCK; i++) {
        int size = i < STUCK ? SMALL : MEDIUM;
        stamp(messages[i], (size_t)size, (uint64_t)i);
        for (int peer = TALKERS; peer < ranks; peer++)
            MPI_Isend(messages[i], size, MPI_BYTE, peer, TAG_STUCK, WORLD, &requests[count++]);
    }
    exchange(1, MEDIUM, 20);
    exchange(2, LARGE, 1);

    for (int peer = TALKERS; peer < ranks; peer++)
        REQUIRE(sum_over_threads(pids[peer], is_running) == 0 && kill(pids[peer], SIGCONT) == 0);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < LARGE_SENDERS; i++)
        REQUIRE(has_stamp(large[i], LARGE, (uint64_t)(TALKERS + i)));
    free(requests);
}

static void talk(int rank, int ranks)
{
    pid_t *pids = allocate((size_t)ranks * sizeof *pids);
    for (int peer = TALKERS; peer < ranks; peer++)
        MPI_Recv(&pids[peer], 1, MPI_INT, peer, TAG_PASS, WORLD, MPI_STATUS_IGNORE);
    for (int talker = 1; talker < TALKERS; talker++)
        exchange(talker, SMALL, 1);
    if (rank == 0)
        stop(pids + TALKERS, ranks - TALKERS);
    for (int talker = 1; talker < TALKERS; talker++) {
        pass(data, SMALL, 0, talker, 0);
        for (int i = 0; rank == talker && i < (ranks - TALKERS) * FLOOD; i++)
            pass(data, SMALL, talker, TALKERS + i / FLOOD, (uint64_t)(i % FLOOD));
        pass(data, SMALL, talker, 0, 0);
    }
    if (rank == 0) {
        talk_past_the_stopped(pids, ranks);
    } else {
        exchange(1, SMALL, 20);
        exchange(1, MEDIUM, 20);
        exchange(2, LARGE, 1);
    }
    free(pids);
}

static void stopped(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    REQUIRE(size_of(WORLD) >= TALKERS + LARGE_SENDERS);
    if (rank_in(WORLD) < TALKERS)
        talk(rank_in(WORLD), size_of(WORLD));
    else
        be_stopped(rank_in(WORLD));
    say_ok();
}

/* Rank 1 starts its half of some messages, and makes no MPI call until rank 0 has finished its own.
 */
static void move_while_away(int from, int size, int count, void (*pastime)(void))
{
    static int round;
    char done[32];
    snprintf(done, sizeof done, "done-%d", round++);
    int rank = rank_in(WORLD);
    size_t total = (size_t)size * (size_t)count;
    char *bytes = allocate(total);
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    if (rank == from)
        stamp(bytes, total, 1);
    if (rank == 0)
        usleep(20000);
    for (int i = 0; i < count; i++) {
        char *message = bytes + (size_t)i * (size_t)size;
        if (rank != from)
            MPI_Irecv(message, size, MPI_BYTE, from, TAG_PASS, WORLD, &requests[i]);
        else
            (i < count - 1 ? MPI_Isend : MPI_Issend)(message, size, MPI_BYTE, !from, TAG_PASS,
                                                     WORLD, &requests[i]);
    }
    while (rank == 1 && access(done, R_OK) != 0)
        pastime();
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        post_text(done, "");
    REQUIRE(has_stamp(bytes, total, 1));
    free(requests);
    free(bytes);
}

static void nap(void)
{
    usleep(1000);
}

static void away(int argc, char **argv)
{
    /* The last takes more room than a send queue has, and more credit than either layer gives. */
    static const int shapes[][2] = {{SMALL, 1}, {LARGE, 1}, {150, 6000}};
    for (int i = 0; i < 6; i++) {
        exchange(1, SMALL, (int)number_or(argc, argv, 2, 0));
        move_while_away(i % 2, shapes[i / 2][0], shapes[i / 2][1], nap);
    }
    say_ok();
}

/* The heap is watched, as is any mapping that merges with a buffer's. */
static void fork_and_unmap(void)
{
    char *pages = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    pid_t child = fork();
    if (child == 0)
        _exit(munmap(pages, LARGE));
    REQUIRE(munmap(pages, LARGE) == 0);
    malloc_trim(0);
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    usleep(4000); /* a fork counts as a call */
}

static void churn(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    for (int i = 0; i < 8; i++)
        move_while_away(i % 2, 100000, 40, fork_and_unmap);
    say_ok();
}

static void still(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    int rank = rank_in(WORLD);
    pid_t pids[4];
    REQUIRE(size_of(WORLD) == 4);
    MPI_Gather(&(pid_t){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, 0, WORLD);
    for (int peer = 3; peer > 0; peer--)
        exchange(peer, SMALL, 40);
    if (rank % 2)
        await_file("slept");
    if (rank > 0)
        return;

    stop(&pids[1], 1);
    long before = -1;
    long after = 0;
    for (int tries = 0; after != before; tries++) {
        REQUIRE(tries < 10);
        usleep(50000);
        before = sum_over_threads(getpid(), progress_sleeps);
        usleep(600000);
        after = sum_over_threads(getpid(), progress_sleeps);
    }
    REQUIRE(after > 0 && kill(pids[1], SIGCONT) == 0);
    post_text("slept", "");
    say_ok();
}

static void alternate(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    for (int round = 0; round < 50; round++) {
        usleep(5000);
        exchange(1, SMALL, 20);
    }
    say_ok();
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {{"stopped", stopped},     {"away", away},
                                              {"churn", churn},         {"still", still},
                                              {"alternate", alternate}, {NULL, NULL}};
    return run_case(cases, argc, argv);
}
