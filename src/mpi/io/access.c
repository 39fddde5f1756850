#include "mpi/io/access.h"

#include "base/alloc.h"
#include "mpi/call/check.h"
#include "mpi/coll/schedule.h"
#include "mpi/io/agree.h"
#include "mpi/io/two_phase.h"

struct access {
    struct transit transit;
    int manner;
    struct span memory;
    struct datatype *stored; /* the memory's type in the file, or NULL */
    char *converted;         /* all the data as the file holds it, or NULL */
    size_t moved;
    struct request *request; /* or NULL */
    struct list in_collectives;
    bool claiming;
};

static struct access *access_of(struct errand *errand)
{
    return container_of(errand, struct access, transit.errand);
}

/* Preparing, in the call */

static int check_manner(const struct file *file, int manner)
{
    if (manner & WRITE)
        TRY(file_check_writable(file));
    if (manner & READ && file->amode & MPI_MODE_WRONLY)
        return failure(MPI_ERR_ACCESS, "%.300s was opened with MPI_MODE_WRONLY", file->disk.name);
    return manner & AT_SHARED_POINTER ? MPI_SUCCESS : file_check_seekable(file);
}

static int convert(struct access *access, int64_t size)
{
    const struct transit *transit = &access->transit;
    return datarep_convert(transit->view.datarep, transit->writing, &access->memory,
                           &access->stored->layout, access->converted, size);
}

/* Gives the size of the data in the file. */
static int prepare_data(struct access *access, int64_t *size)
{
    struct transit *transit = &access->transit;
    const struct view *view = &transit->view;
    const struct span *memory = &access->memory;
    TRY(datarep_type(view->datarep, container_of(memory->layout, struct datatype, layout),
                     &access->stored));
    if (__builtin_mul_overflow(memory->count, access->stored->layout.size, size))
        return failure(MPI_ERR_COUNT, "the data is more than a file can hold");
    if (*size % view->unit)
        return failure(MPI_ERR_TYPE, "the data's %lld bytes are not a number of etypes of %lld",
                       (long long)*size, (long long)view->unit);
    if (!datarep_converts(view->datarep, transit->writing))
        return *size == (int64_t)span_size(memory)
                   ? MPI_SUCCESS
                   : failure(MPI_ERR_CONVERSION, "the datarep has no function to change the size");

    access->converted = malloc((size_t)*size + 1);
    if (!access->converted)
        return failure(MPI_ERR_NO_MEM, "no memory to convert %lld bytes", (long long)*size);
    transit->data = span_of_bytes(access->converted, (size_t)*size);
    return transit->writing ? convert(access, *size) : MPI_SUCCESS;
}

static int place(struct transit *transit, int64_t etypes)
{
    int error = view_check_range(&transit->view, etypes, transit->size, &transit->position);
    if (error)
        transit->position = transit->size = 0;
    return error;
}

static int place_in_order(struct transit *transit)
{
    struct errand errand;
    access_settle(transit->errand.file, &errand);
    int64_t etypes = access_claim_in_order(&errand, transit->size / transit->view.unit);
    TRY(errand_finish(&errand));
    return place(transit, etypes);
}

static void prepare(struct access *access, int64_t offset)
{
    struct transit *transit = &access->transit;
    struct errand *errand = &transit->errand;
    struct file *file = errand->file;
    int64_t size = 0;
    errand_note(errand, check_manner(file, access->manner));
    if (!errand->error)
        errand_note(errand, prepare_data(access, &size));
    /* A view with no room is for a rank that has nothing in the file. */
    bool has_room = transit->writing || transit->view.tile->layout.size > 0;
    transit->size = errand->error || !has_room ? 0 : size;

    if (access->manner & AT_OFFSET) {
        errand_note(errand, place(transit, offset));
    } else if (access->manner & AT_OWN_POINTER) {
        errand_note(errand, place(transit, file->pointer));
        file->pointer += transit->size / transit->view.unit;
    } else if (access->manner & COLLECTIVE) {
        errand_note(errand, place_in_order(transit));
    }
}

/* The steps around the transit */

static void convert_what_was_read(struct errand *errand)
{
    struct access *access = access_of(errand);
    int64_t size = access->transit.done;
    while (layout_values_in(&access->stored->layout, size) < 0)
        size--;
    errand_note(errand, convert(access, size));
    access->moved = (size_t)layout_size_of_values(access->memory.layout,
                                                  layout_values_in(&access->stored->layout, size));
}

static void conclude(struct errand *errand)
{
    struct access *access = access_of(errand);
    if (errand->error)
        return;
    access->moved =
        access->transit.writing ? span_size(&access->memory) : (size_t)access->transit.done;
    if (access->converted && !access->transit.writing) {
        errand->next = convert_what_was_read;
        errand_yield_to_program(errand);
    }
}

static void spread_errors(struct errand *errand)
{
    agree(errand, NULL, 0, conclude);
}

static void stop_claiming(struct access *access)
{
    access->transit.errand.file->claims -= access->claiming;
    access->claiming = false;
    progress_announce();
}

/* No collective call begins while a claim is out, so the base is still the claim's. */
static void take_claimed_place(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    int64_t earlier = service_answer(errand, &transit->query);
    errand_note(errand, place(transit, errand->file->shared_base + earlier));
    stop_claiming(access_of(errand));
    errand->next = transit_alone;
}

static void claim_place(struct errand *errand)
{
    struct transit *transit = transit_of(errand);
    struct file *file = errand->file;
    int64_t etypes = transit->size / transit->view.unit;
    file->claimed += etypes;
    file->claims++;
    access_of(errand)->claiming = true;
    service_ask(errand, &transit->query, ORDER_CLAIM, file->shared_epoch, etypes);
    errand->next = take_claimed_place;
}

static void name_first_step(struct access *access)
{
    struct errand *errand = &access->transit.errand;
    struct list *collectives = &errand->file->collectives;
    if (access->manner & COLLECTIVE) {
        if (!list_empty(collectives))
            errand_park(errand);
        list_append(collectives, &access->in_collectives);
        access->transit.afterwards = spread_errors;
        errand->next = transit_together;
    } else if (!errand->error) {
        access->transit.afterwards = conclude;
        errand->next = access->manner & AT_SHARED_POINTER ? claim_place : transit_alone;
    }
}

/* Beginning and ending */

static struct access *create(struct file *file, int manner, const struct span *memory,
                             errand_step *end)
{
    struct access *access = xmalloc(sizeof *access);
    *access = (struct access){
        .transit = {.writing = manner & WRITE, .data = *memory},
        .manner = manner,
        .memory = *memory,
    };
    errand_init(&access->transit.errand, file, end);
    view_copy(&access->transit.view, &file->view);
    layout_hold(memory->layout);
    list_init(&access->in_collectives);
    file->accesses++;
    return access;
}

static int destroy(struct access *access, size_t *moved)
{
    struct transit *transit = &access->transit;
    struct file *file = transit->errand.file;
    list_remove(&access->in_collectives);
    if (!list_empty(&file->collectives))
        errand_resume(
            &list_first(&file->collectives, struct access, in_collectives)->transit.errand);
    stop_claiming(access);
    file->accesses--;

    exchange_free(transit->exchange);
    transit_clear(transit);
    view_clear(&transit->view);
    layout_release(access->memory.layout);
    if (access->stored)
        datatype_release(access->stored);
    int error = errand_finish(&transit->errand);
    *moved = error ? 0 : access->moved;
    free(access->converted);
    free(access);
    return error;
}

static void end_in_background(struct errand *errand)
{
    struct request *request = access_of(errand)->request;
    size_t moved;
    int error = destroy(access_of(errand), &moved);
    if (!request)
        return;
    request->status.size = moved;
    request_finish(request, error);
}

int access_file(struct file *file, int manner, int64_t offset, const struct span *memory,
                struct request *request, size_t *moved)
{
    struct access *access = create(file, manner, memory, request ? end_in_background : NULL);
    struct errand *errand = &access->transit.errand;
    prepare(access, offset);
    name_first_step(access);
    if (!request) {
        errand_wait(errand);
        return destroy(access, moved);
    }
    if (errand->error) {
        errand_yield(errand);
        return errand_result(errand);
    }
    request_start(request);
    access->request = request;
    errand_start(errand);
    return MPI_SUCCESS;
}

/* For other calls */

static bool is_settled(void *argument)
{
    const struct file *file = argument;
    return list_empty(&file->collectives) && file->claims == 0;
}

void access_settle(struct file *file, struct errand *errand)
{
    errand_init(errand, file, NULL);
    progress_wait(is_settled, file);
}

static bool is_idle(void *file)
{
    return ((const struct file *)file)->accesses == 0;
}

void access_await_all(struct file *file)
{
    progress_wait(is_idle, file);
}

/* Each rank knows what it has claimed, so rank 0's service need not be asked. */
int64_t access_claim_in_order(struct errand *errand, int64_t etypes)
{
    struct file *file = errand->file;
    struct tally {
        int64_t claimed;
        int64_t wanted;
    } mine = {file->claimed, etypes};
    errand_allgather(errand, &mine, sizeof mine);
    errand_wait(errand);
    const struct tally *all = errand->heard;
    if (!all)
        return 0;
    int64_t own = file->shared_base;
    int64_t end = file->shared_base;
    for (int rank = 0; rank < file->comm->size; rank++) {
        own += all[rank].claimed + (rank < file->comm->rank ? all[rank].wanted : 0);
        end += all[rank].claimed + all[rank].wanted;
    }
    file_set_shared_pointer(file, end);
    return own;
}
