/* usage: tools_threads single|multiple
 *
 * A tool's threads turn counters on and off, from before MPI_Init until after MPI_Finalize, while
 * the program communicates at that thread level. */
#include "api_cases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    TOOLS = 3,
    SAMPLES = 100,
    BURST = 500, /* long enough to earn the lock's bias between samples */
};

static atomic_bool ended;
static atomic_int samples;
static atomic_int faults;

static void watch_a_moment(void)
{
    int number;
    int index;
    unsigned long long calls[2] = {0};
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    faults += MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number) ||
              MPI_T_pvar_get_index("MPI_Sendrecv_calls", MPI_T_PVAR_CLASS_COUNTER, &index) ||
              MPI_T_pvar_session_create(&session) ||
              MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &number) ||
              MPI_T_pvar_start(session, handle) || MPI_T_pvar_read(session, handle, &calls[0]) ||
              usleep(200) || MPI_T_pvar_read(session, handle, &calls[1]) ||
              MPI_T_pvar_session_free(&session) || MPI_T_finalize() || calls[1] < calls[0];
    samples += calls[1] > calls[0];
}

static void *watch(void *unused)
{
    while (!ended) {
        watch_a_moment();
        usleep(2000);
    }
    watch_a_moment();
    return unused;
}

static void messages_pass_while_tools_come_and_go(void)
{
    for (int fewest = 0; fewest < SAMPLES;) {
        for (int i = 0, in = -1; i < BURST; i++) {
            MPI_Sendrecv(&i, 1, MPI_INT, right, 0, &in, 1, MPI_INT, left, 0, WORLD,
                         MPI_STATUS_IGNORE);
            CHECK_EQUAL(in, i);
        }
        MPI_Allreduce(&(int){samples}, &fewest, 1, MPI_INT, MPI_MIN, WORLD);
    }
}

int main(int argc, char **argv)
{
    pthread_t tools[TOOLS];
    for (int i = 0; i < TOOLS; i++)
        pthread_create(&tools[i], NULL, watch, NULL);
    cases_begin(strcmp(argv[argc - 1], "single") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    CASE(messages_pass_while_tools_come_and_go);
    int status = cases_end();
    ended = true;
    for (int i = 0; i < TOOLS; i++)
        pthread_join(tools[i], NULL);
    return status || faults;
}
