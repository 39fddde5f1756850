#include "mpi/osc/service.h"

#include "base/alloc.h"
#include "base/copy.h"
#include "mpi/call/check.h"

/* One frame from an origin, while it is being served. */
struct visit {
    struct service *service;
    struct peer *peer;
    int rank;
    struct reader rest;
};

/* What has been fetched for that origin, and not yet sent. */
static struct buffer fetched;

static void answer(const struct visit *visit, bool confirms)
{
    if (fetched.size > 0 || confirms)
        window_send(visit->service->comm, visit->peer, WINDOW_DATA, confirms, fetched.data,
                    fetched.size);
    fetched.size = 0;
}

static void refuse(const struct visit *visit, int error, size_t unfetched)
{
    struct buffer refusal = {0};
    put_u64(&refusal, unfetched);
    put_string(&refusal, failure_text());
    answer(visit, false);
    window_send(visit->service->comm, visit->peer, WINDOW_REFUSAL, error, refusal.data,
                refusal.size);
    buffer_free(&refusal);
}

/* Where a record's displacement is. In a dynamic window that says nothing of what is there. */
static int locate(const struct service *service, const struct reach *reach, char **base)
{
    const struct site *site = service->sites->own;
    int64_t offset = reach->displacement;
    if (!service->dynamic)
        TRY(reach_check(reach, site->dimensions, service->comm->rank, &offset));
    *base = displace(site_base(site), offset);
    return MPI_SUCCESS;
}

static int check_attached(const struct service *service, const char *start, size_t size)
{
    if (!service->dynamic || attached_covers(&service->attached, start, size))
        return MPI_SUCCESS;
    return failure(MPI_ERR_RMA_RANGE,
                   "the access is to %zu bytes at %p, which rank %d has not attached to the window",
                   size, (const void *)start, service->comm->rank);
}

/* Data in frames */

/* The update is NULL for a put or a get. */
static void fetch_run(const struct visit *visit, const struct update *update, char *target,
                      const char *operand, size_t size)
{
    struct sites *sites = visit->service->sites;
    size_t room = frames_room(visit->peer);
    for (size_t done = 0, part; done < size; done += part) {
        if (room - fetched.size < ELEMENT_SIZE_MAX)
            answer(visit, false);
        part = min_size(size - done, whole_elements(update, room - fetched.size));
        char *out = buffer_reserve(&fetched, part);
        if (update)
            update_apply(update, sites, sites->own, target + done, displace(operand, (int64_t)done),
                         out, part);
        else
            copy_bytes(out, target + done, part);
        fetched.size += part;
    }
}

static void serve_series(const struct visit *visit, const struct record *record,
                         const struct update *update, char *base, const struct series *series,
                         const char *given)
{
    struct sites *sites = visit->service->sites;
    bool has_holes = update && !update->element->layout.dense;
    size_t span = has_holes ? (size_t)update->element->layout.true_extent : series->size;
    for (uint32_t i = 0; i < series->count; i++, given += series->size * record_scale(record)) {
        char *target = displace(base, series->offset + i * series->stride);
        int error = check_attached(visit->service, target, span);
        if (error) {
            size_t left = (size_t)(series->count - i) * series->size;
            refuse(visit, error, record->flags & RECORD_FETCHES ? left : 0);
            return;
        }
        if (record->flags & RECORD_FETCHES)
            fetch_run(visit, update, target, given, series->size);
        else if (update)
            update_apply(update, sites, sites->own, target, given, NULL, series->size);
        else
            copy_bytes(target, given, series->size);
    }
}

/* The origin may be of a later release. */
static int read_update(const struct record *record, struct update *update)
{
    struct datatype *element = datatype_predefined(handle_from_int(record->element));
    if (!element)
        return failure(MPI_ERR_TYPE, "the target's library lacks this datatype");
    return update_init(update, handle_from_int(record->op), element);
}

static void serve_runs(struct visit *visit, const struct record *record)
{
    char *base = NULL;
    struct update update;
    int error = locate(visit->service, &record->reach, &base);
    if (!error && record->op)
        error = read_update(record, &update);
    size_t unfetched = 0;
    for (uint32_t i = 0; i < record->series_count; i++) {
        struct series series;
        get_bytes(&visit->rest, sizeof series, &series);
        size_t size = (size_t)series.size * series.count;
        struct reader given = get_part(&visit->rest, record_padded(size * record_scale(record)));
        if (given.failed)
            return;
        if (!error)
            serve_series(visit, record, record->op ? &update : NULL, base, &series, given.data);
        unfetched += record->flags & RECORD_FETCHES ? size : 0;
    }
    if (error)
        refuse(visit, error, unfetched);
}

/* Data in a message */

struct shipment {
    struct task task; /* which starts it, and then ends it */
    struct request request;
    struct service *service;
    struct span span; /* empty if the access is refused, since the origin's end must still finish */
    int rank;
    int tag;
    bool incoming;
};

static void end_message(struct task *task)
{
    struct shipment *shipment = container_of(task, struct shipment, task);
    struct comm *comm = shipment->service->comm;
    if (shipment->incoming) {
        atomic_thread_fence(memory_order_seq_cst); /* pairs with those of flush_neighbour */
        window_send(comm, roster_peer(comm->group, shipment->rank), WINDOW_LANDED, shipment->tag,
                    NULL, 0);
    }
    shipment->service->messages--;
    progress_announce();
    free(shipment);
}

static void on_message_done(struct request *request)
{
    progress_defer(&container_of(request, struct shipment, request)->task);
}

static void start_message(struct task *task)
{
    struct shipment *shipment = container_of(task, struct shipment, task);
    struct context *context = shipment->service->comm->context;
    if (shipment->incoming)
        pml_irecv(context, &shipment->span, shipment->rank, shipment->tag, &shipment->request);
    else
        pml_isend(context, &shipment->span, shipment->rank, shipment->tag, SEND_STANDARD,
                  &shipment->request);
    task->run = end_message;
    if (shipment->request.done)
        end_message(task);
    else
        shipment->request.on_done = on_message_done;
}

static void serve_by_message(const struct visit *visit, const struct record *record)
{
    struct service *service = visit->service;
    const struct reach *reach = &record->reach;
    struct span span = {.count = reach->high - reach->low, .layout = &layout_byte};
    char *base = NULL;
    int error = locate(service, reach, &base);
    span.base = displace(base, reach->low);
    if (!error)
        error = check_attached(service, span.base, (size_t)span.count);
    if (error) {
        refuse(visit, error, 0);
        span.count = 0;
    }
    struct shipment *shipment = xmalloc(sizeof *shipment);
    *shipment = (struct shipment){
        .task = {.link = LIST_INIT(shipment->task.link), .run = start_message},
        .service = service,
        .span = span,
        .rank = visit->rank,
        .tag = record->message_tag,
        .incoming = record->flags & RECORD_GIVES,
    };
    service->messages++;
    progress_defer(&shipment->task);
}

static void serve_batch(struct visit *visit, int flags)
{
    while (visit->rest.size >= sizeof(struct record) && !visit->rest.failed) {
        struct record record;
        get_bytes(&visit->rest, sizeof record, &record);
        if (record.flags & RECORD_BY_MESSAGE)
            serve_by_message(visit, &record);
        else
            serve_runs(visit, &record);
    }
    if (flags & BATCH_UNLOCK)
        window_lock_release(&visit->service->sites->own->lock);
    else if (flags & BATCH_CONFIRM)
        atomic_thread_fence(memory_order_seq_cst); /* pairs with those of flush_neighbour */
    answer(visit, flags & BATCH_CONFIRM);
}

/* Locks */

struct proxy {
    struct claim claim;
    struct comm *comm;
    struct peer *peer;
};

static void on_claim_done(struct claim *claim, int error)
{
    struct proxy *proxy = container_of(claim, struct proxy, claim);
    struct buffer reason = {0};
    if (error)
        put_string(&reason, failure_text());
    else if (proxy->peer->state == PEER_GONE)
        window_lock_release(claim->lock);
    window_send(proxy->comm, proxy->peer, WINDOW_GRANT, error, reason.data, reason.size);
    buffer_free(&reason);
    free(proxy);
}

static void lock_for(const struct visit *visit, bool exclusive)
{
    struct comm *comm = visit->service->comm;
    struct window_lock *lock = &visit->service->sites->own->lock;
    if (window_lock_try(lock, visit->rank, exclusive)) {
        window_send(comm, visit->peer, WINDOW_GRANT, MPI_SUCCESS, NULL, 0);
        return;
    }
    struct proxy *proxy = xmalloc(sizeof *proxy);
    *proxy = (struct proxy){
        .claim = {.lock = lock,
                  .rank = visit->rank,
                  .exclusive = exclusive,
                  .members = comm->group,
                  .done = on_claim_done},
        .comm = comm,
        .peer = visit->peer,
    };
    claim_start(&proxy->claim);
}

/* An origin that gets no key goes on with frames. */
static void give_key(const struct visit *visit, bool for_atomics)
{
    struct service *service = visit->service;
    struct site *site = service->sites->own;
    struct channel *channel = visit->peer->channel;
    if (!channel || !channel->btl->rma || site->dimensions.size == 0)
        return;
    struct window_key key = {
        .dimensions = site->dimensions,
        .misalignment = (uintptr_t)site_base(site) % sizeof(uint64_t),
        .for_atomics = for_atomics,
    };
    struct rma_exposure *exposure = channel->btl->rma->expose(
        channel, site_base(site), (size_t)site->dimensions.size, &key.key);
    if (!exposure)
        return;
    service->exposures =
        xreallocarray(service->exposures, service->exposure_count + 1, sizeof exposure);
    service->exposures[service->exposure_count++] = exposure;
    service->rma = channel->btl->rma;
    if (for_atomics)
        update_admit_adapter(site);
    window_send(service->comm, visit->peer, WINDOW_KEY, 0, &key, sizeof key);
}

void service_hear(struct service *service, struct peer *peer, const struct frame *frame,
                  const void *payload)
{
    struct visit visit = {service, peer, frame->source, reader_of(payload, frame->size)};
    if (frame->kind == WINDOW_BATCH)
        serve_batch(&visit, frame->tag);
    else if (frame->kind == WINDOW_LOCK)
        lock_for(&visit, frame->tag);
    else
        give_key(&visit, frame->tag);
}

static bool is_idle(void *service)
{
    return ((struct service *)service)->messages == 0;
}

void service_end(struct service *service)
{
    progress_wait(is_idle, service);
    if (service->sites->own)
        claims_end(&service->sites->own->lock);
    for (size_t i = 0; i < service->exposure_count; i++)
        service->rma->withdraw(service->exposures[i]);
    free(service->exposures);
    attached_clear(&service->attached);
}
