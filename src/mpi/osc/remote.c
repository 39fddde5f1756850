#include "mpi/osc/remote.h"

#include "mpi/call/check.h"
#include "mpi/osc/rdma.h"

#include <limits.h>
#include <string.h>

enum {
    MESSAGE_MIN = 32 << 10,
    /* So much of an access is written with no wait, in which another thread could add its own. */
    PIECE_SIZE = 64 << 10,
    /* A frame with less room than this is full. */
    SERIES_ROOM = sizeof(struct record) + sizeof(struct series) + 2 * ELEMENT_SIZE_MAX,
};

static struct record record_of(const struct access *access)
{
    const struct update *update = access->update;
    return (struct record){
        .flags = (access->given ? RECORD_GIVES : 0) | (access->fetched ? RECORD_FETCHES : 0),
        .op = update ? (uint8_t)handle_to_int(update->op) : 0,
        .element = update ? (uint16_t)handle_to_int(update->element->handle) : 0,
        .reach = access->reach,
    };
}

static size_t batch_room(const struct target *target)
{
    return frames_room(target->peer) - target->batch.size;
}

/* As records */

struct writer {
    struct run_visitor visitor;
    const struct access *access;
    struct target *target;
    struct record record; /* with no series, unless it has been begun in this batch, */
    size_t record_at;     /* there */
    size_t offset;        /* of the next packed byte */
};

/* Returns for how many of the target's bytes the next series has room. */
static size_t make_room(struct writer *writer)
{
    struct target *target = writer->target;
    if (batch_room(target) < SERIES_ROOM) {
        target_send_batch(target, 0);
        writer->record.series_count = 0;
    }
    size_t room = batch_room(target) - sizeof(struct record) - sizeof(struct series);
    size_t scale = record_scale(&writer->record);
    room -= room % RECORD_ALIGNMENT;
    return whole_elements(writer->access->update, scale ? room / scale : PIECE_SIZE);
}

static void append_series(struct writer *writer, struct series series)
{
    struct target *target = writer->target;
    struct record *record = &writer->record;
    if (record->series_count++ == 0) {
        writer->record_at = target->batch.size;
        target_extend_batch(target, sizeof *record);
    }
    memcpy(target->batch.data + writer->record_at, record, sizeof *record);

    size_t size = (size_t)series.size * series.count * record_scale(record);
    char *place = target_extend_batch(target, sizeof series + record_padded(size));
    memcpy(place, &series, sizeof series);
    const struct span *given = writer->access->given;
    if (given) {
        memset(place + sizeof series + size, 0, record_padded(size) - size);
        layout_pack(given->layout, given->base, writer->offset, size, place + sizeof series);
    }
    writer->offset += size;
}

static void write_run(struct run_visitor *visitor, int64_t displacement, size_t size)
{
    struct writer *writer = container_of(visitor, struct writer, visitor);
    for (size_t done = 0, part; done < size; done += part) {
        part = min_size(size - done, make_room(writer));
        append_series(writer, (struct series){displacement + (int64_t)done, 0, (uint32_t)part, 1});
    }
}

static void write_series(struct run_visitor *visitor, int64_t displacement, size_t size,
                         size_t count, int64_t stride)
{
    struct writer *writer = container_of(visitor, struct writer, visitor);
    for (size_t done = 0; done < count;) {
        int64_t first = displacement + (int64_t)done * stride;
        size_t runs = min_size(count - done, make_room(writer) / size);
        if (runs > 0)
            append_series(writer, (struct series){first, stride, (uint32_t)size, (uint32_t)runs});
        else
            write_run(visitor, first, size);
        done += max_size(runs, 1);
    }
}

static int send_records(const struct access *access, struct target *target, struct tally *tally)
{
    struct writer writer = {{write_run, write_series}, access, target, record_of(access), 0, 0};
    size_t step = whole_elements(access->update, PIECE_SIZE);
    for (size_t done = 0; done < access->size; done += step) {
        size_t part = min_size(step, access->size - done);
        TRY(target_await_room(target));
        if (access->fetched) {
            struct pending *pending =
                pending_add(&target->targets->pendings, &target->replies, PENDING_FETCH, tally);
            pending->fetch.span = *access->fetched;
            pending->fetch.offset = done;
            pending->fetch.end = done + part;
            layout_hold(access->fetched->layout);
            target->load += part;
        } else {
            target_expect_confirmation(target);
        }
        writer.record.series_count = 0;
        access_visit(access, done, part, &writer.visitor);
    }
    return MPI_SUCCESS;
}

/* By message */

static void on_message_done(struct request *request)
{
    pending_finish(container_of(request, struct pending, message), request_result(request));
}

/* A refusal leaves the message empty. It gives the reason, but only to the window. */
static void on_fetched(struct request *request)
{
    struct pending *pending = container_of(request, struct pending, message);
    if (pending->tally && !request->status.error && request->status.size == 0)
        pending_fail(pending, failure(MPI_ERR_RMA_RANGE, "the access is outside rank %d's window",
                                      request->status.source));
    on_message_done(request);
}

static int send_message(const struct access *access, struct target *target, struct tally *tally)
{
    struct targets *targets = target->targets;
    TRY(target_await_room(target));
    /* The other rank draws tags too, for messages that go the same ways: a put's are odd. */
    int tag = (int)(targets->messages_sent++ << 1 & INT_MAX) | (access->given != NULL);
    struct record record = record_of(access);
    record.flags |= RECORD_BY_MESSAGE;
    record.message_tag = tag;
    if (batch_room(target) < sizeof record)
        target_send_batch(target, 0);
    memcpy(target_extend_batch(target, sizeof record), &record, sizeof record);
    if (access->given)
        pending_add(&targets->pendings, &target->asides, PENDING_LANDING, NULL)->landing_tag = tag;
    /* A refusal may be overtaken by the empty message that goes with it. */
    target_send_batch(target, target->unchecked ? BATCH_CONFIRM : 0);

    struct request *message =
        &pending_add(&targets->pendings, &target->asides, PENDING_MESSAGE, tally)->message;
    struct context *context = targets->comm->context;
    if (access->given)
        pml_isend(context, access->given, target->rank, tag, SEND_STANDARD, message);
    else
        pml_irecv(context, access->fetched, target->rank, tag, message);
    message->on_done = access->given ? on_message_done : on_fetched;
    if (message->done)
        message->on_done(message);
    return MPI_SUCCESS;
}

int access_remotely(const struct access *access, struct target *target,
                    struct dimensions dimensions, struct tally *tally)
{
    if (access->update)
        rdma_await_atomics(target);
    bool by_rdma = rdma_suits(target, access);
    int64_t offset = 0;
    if (target->key)
        dimensions = target->key->dimensions;
    if (dimensions.unit)
        TRY(reach_check(&access->reach, dimensions, access->rank, &offset));
    else
        target->unchecked = true;

    if (by_rdma)
        return rdma_start(target, access, offset, tally);
    if (!access->update && access->size >= MESSAGE_MIN && access_is_one_run(access))
        return send_message(access, target, tally);
    return send_records(access, target, tally);
}
