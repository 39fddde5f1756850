#include "run/head/worker.h"

#include "base/log.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    STACK_SIZE = 128 << 10
};

static void serve(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        uv_sem_wait(&worker->wanted);
        worker->work(worker);
        uv_sem_post(&worker->finished);
        uv_async_send(&worker->wake_up);
    }
}

static void on_finished(uv_async_t *handle)
{
    struct worker *worker = container_of(handle, struct worker, wake_up);
    uv_sem_wait(&worker->finished);
    worker->done(worker);
}

void worker_start(struct worker *worker)
{
    if (worker->started)
        return;
    worker->started = true;
    uv_sem_init(&worker->wanted, 0);
    uv_sem_init(&worker->finished, 0);
    uv_async_init(uv_default_loop(), &worker->wake_up, on_finished);
    uv_thread_t thread;
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, STACK_SIZE};
    int error = uv_thread_create_ex(&thread, &options, serve, worker);
    if (error) {
        log_say("cannot start a thread: %s (raise ulimit -u or -v)", uv_strerror(error));
        _exit(EXIT_FAILURE);
    }
}

void worker_run(struct worker *worker)
{
    worker_start(worker);
    uv_sem_post(&worker->wanted);
}
