#include "mpi/io/service.h"

#include "base/alloc.h"
#include "mpi/call/text.h"
#include "mpi/coll/schedule.h"

enum {
    /* Further orders wait, so rank 0 holds only so many batches of data however many ranks ask. */
    MOVES_MAX = 8,
    TICKETS = 1 << 29,
};

struct service {
    struct errand errand; /* it takes the orders */
    struct order order;
    int users; /* that errand, and each job */
    int moves;
    struct list locks; /* held or wanted, oldest first */
    int64_t epoch;
    int64_t claimed;
};

/* The carrying out of one order. */
struct job {
    struct errand errand;
    struct service *service;
    int client;
    struct query query;
    struct places places;
    char *data;
    struct list in_locks;
};

static struct job *job_of(struct errand *errand)
{
    return container_of(errand, struct job, errand);
}

static void send_reply(struct job *job, int error)
{
    struct reply *reply = &job->query.reply;
    size_t size = offsetof(struct reply, cause);
    reply->error = error;
    if (error)
        size += (size_t)text_give(failure_text(), reply->cause, sizeof reply->cause) + 1;
    errand_send(&job->errand, job->client, job->query.order.tag + 1, span_of_bytes(reply, size));
}

/* Reads and writes */

static void write_data(struct errand *errand)
{
    struct job *job = job_of(errand);
    job->query.reply.value = job->query.order.second;
    send_reply(job, disk_write(&errand->file->disk, &job->places, job->data));
}

static void read_data(struct errand *errand)
{
    struct job *job = job_of(errand);
    int64_t *got = &job->query.reply.value;
    send_reply(job, disk_read(&errand->file->disk, &job->places, job->data, got));
    errand_send(errand, job->client, job->query.order.tag + 1,
                span_of_bytes(job->data, (size_t)*got));
}

static void begin_move(struct job *job)
{
    const struct order *order = &job->query.order;
    struct errand *errand = &job->errand;
    job->service->moves++;
    job->data = xmalloc((size_t)order->second);
    errand_receive(errand, job->client, order->tag, places_expect(&job->places, order->first));
    if (order->kind == ORDER_WRITE)
        errand_receive(errand, job->client, order->tag,
                       span_of_bytes(job->data, (size_t)order->second));
    errand->next = order->kind == ORDER_WRITE ? write_data : read_data;
}

/* Locks are granted in the order in which they were asked for, so none starves. */

static bool conflict(const struct order *a, const struct order *b)
{
    return a->first < b->second && b->first < a->second &&
           (a->kind == ORDER_LOCK_EXCLUSIVE || b->kind == ORDER_LOCK_EXCLUSIVE);
}

static void try_lock(struct errand *errand)
{
    struct job *job = job_of(errand);
    list_each(older, &job->service->locks, struct job, in_locks) {
        if (older == job)
            break;
        if (conflict(&older->query.order, &job->query.order)) {
            errand_park(errand);
            errand->next = try_lock;
            return;
        }
    }
    send_reply(job, MPI_SUCCESS);
    errand_receive(errand, job->client, job->query.order.tag, span_of_bytes(NULL, 0));
}

static void unlock(struct job *job)
{
    list_remove(&job->in_locks);
    list_each(other, &job->service->locks, struct job, in_locks) {
        if (conflict(&other->query.order, &job->query.order))
            errand_resume(&other->errand);
    }
}

/* Taking orders */

static void leave(struct service *service)
{
    if (--service->users == 0)
        free(service);
}

static void end_job(struct errand *errand)
{
    struct job *job = job_of(errand);
    if (!list_empty(&job->in_locks))
        unlock(job);
    if (job->data) {
        job->service->moves--;
        errand_resume(&job->service->errand);
    }
    leave(job->service);
    errand_finish(errand);
    places_free(&job->places);
    free(job->data);
    free(job);
}

static void claim(struct job *job)
{
    struct service *service = job->service;
    if (service->epoch != job->query.order.first)
        service->claimed = 0;
    service->epoch = job->query.order.first;
    job->query.reply.value = service->claimed;
    service->claimed += job->query.order.second;
    send_reply(job, MPI_SUCCESS);
}

static void begin_job(struct errand *errand)
{
    struct job *job = job_of(errand);
    switch ((enum order_kind)job->query.order.kind) {
    case ORDER_WRITE:
    case ORDER_READ:
        begin_move(job);
        break;
    case ORDER_SIZE:
        send_reply(job, disk_size(&errand->file->disk, &job->query.reply.value));
        break;
    case ORDER_CLAIM:
        claim(job);
        break;
    case ORDER_LOCK_SHARED:
    case ORDER_LOCK_EXCLUSIVE:
        list_append(&job->service->locks, &job->in_locks);
        try_lock(errand);
        break;
    }
}

static void await_order(struct errand *errand);

static void take_order(struct errand *errand)
{
    struct service *service = container_of(errand, struct service, errand);
    struct job *job = xcalloc(1, sizeof *job);
    job->service = service;
    job->client = errand->received.source;
    job->query.order = service->order;
    list_init(&job->in_locks);
    service->users++;
    errand_init(&job->errand, errand->file, end_job);
    job->errand.next = begin_job;
    errand_start(&job->errand);

    if (service->moves >= MOVES_MAX)
        errand_park(errand);
    errand->next = await_order;
}

static void await_order(struct errand *errand)
{
    struct service *service = container_of(errand, struct service, errand);
    errand_receive(errand, MPI_ANY_SOURCE, TAG_ORDER,
                   span_of_bytes(&service->order, sizeof service->order));
    errand->next = take_order;
}

static void end_service(struct errand *errand)
{
    errand_finish(errand);
    leave(container_of(errand, struct service, errand));
}

void service_start(struct file *file)
{
    struct service *service = xcalloc(1, sizeof *service);
    service->users = 1;
    list_init(&service->locks);
    errand_init(&service->errand, file, end_service);
    service->errand.next = await_order;
    errand_start(&service->errand);
}

/* Giving orders */

void service_ask(struct errand *errand, struct query *query, enum order_kind kind, int64_t first,
                 int64_t second)
{
    int tag = TAG_FIRST_TICKET + 2 * (int)(errand->file->tickets++ % TICKETS);
    query->order = (struct order){kind, tag, first, second};
    errand_receive(errand, 0, tag + 1, span_of_bytes(&query->reply, sizeof query->reply));
    errand_send(errand, 0, TAG_ORDER, span_of_bytes(&query->order, sizeof query->order));
}

void service_move(struct errand *errand, struct query *query, bool writing,
                  const struct places *places, struct span bytes)
{
    service_ask(errand, query, writing ? ORDER_WRITE : ORDER_READ, places->count, bytes.count);
    errand_send(errand, 0, query->order.tag, places_span(places));
    if (writing)
        errand_send(errand, 0, query->order.tag, bytes);
    else
        errand_receive(errand, 0, query->order.tag + 1, bytes);
}

int64_t service_answer(struct errand *errand, const struct query *query)
{
    errand_note_from(errand, 0, query->reply.error, query->reply.cause);
    return query->reply.error ? 0 : query->reply.value;
}

void service_unlock(struct errand *errand, const struct query *lock)
{
    errand_send(errand, 0, lock->order.tag, span_of_bytes(NULL, 0));
}

static int ask_and_wait(struct file *file, enum order_kind kind, int64_t first, int64_t *value)
{
    struct errand errand;
    struct query query = {0};
    errand_init(&errand, file, NULL);
    service_ask(&errand, &query, kind, first, 0);
    errand_wait(&errand);
    *value = service_answer(&errand, &query);
    return errand_finish(&errand);
}

int service_size(struct file *file, int64_t *size)
{
    return file_is_near(file) ? disk_size(&file->disk, size)
                              : ask_and_wait(file, ORDER_SIZE, 0, size);
}

int service_shared_pointer(struct file *file, int64_t *position)
{
    int error = ask_and_wait(file, ORDER_CLAIM, file->shared_epoch, position);
    *position += file->shared_base;
    return error;
}
