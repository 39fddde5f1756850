#include "mpi/io/agree.h"

#include "base/alloc.h"
#include "mpi/call/text.h"

struct grievance {
    int32_t rank;
    int32_t error;
    char cause[MPI_MAX_ERROR_STRING];
};

static void hear_grievance(struct errand *errand)
{
    const struct grievance *grievance = errand->heard;
    errand_note_from(errand, grievance->rank, grievance->error, grievance->cause);
    errand->next = errand->after_agreeing;
}

/* Before the values comes one that is greatest for the lowest rank with an error. */
static void hear_values(struct errand *errand)
{
    const struct comm *comm = errand->file->comm;
    const int64_t *heard = errand->heard;
    if (errand->agreed_size)
        memcpy(errand->agreed, heard + 1, errand->agreed_size);
    errand->next = heard[0] ? hear_grievance : errand->after_agreeing;
    if (!heard[0])
        return;
    struct grievance grievance = {.rank = comm->size - (int)heard[0], .error = errand->error};
    if (grievance.rank == comm->rank)
        text_give(errand->cause, grievance.cause, sizeof grievance.cause);
    errand_bcast(errand, &grievance, sizeof grievance, grievance.rank);
}

void agree(struct errand *errand, void *values, size_t size, errand_step *next)
{
    const struct comm *comm = errand->file->comm;
    int64_t *said = xmalloc(sizeof *said + size);
    said[0] = errand->error ? comm->size - comm->rank : 0;
    if (size)
        memcpy(said + 1, values, size);
    errand_maximum(errand, said, 1 + (int)(size / sizeof *said));
    free(said);
    errand->agreed = values;
    errand->agreed_size = size;
    errand->after_agreeing = next;
    errand->next = hear_values;
}

void agree_on_outcome(struct errand *errand)
{
    agree(errand, NULL, 0, NULL);
    errand_wait(errand);
}

void agree_with_first(struct errand *errand, void *values, size_t size)
{
    for (size_t i = 0; errand->file->comm->rank != 0 && i < size; i += sizeof(int64_t))
        memcpy((char *)values + i, &(int64_t){INT64_MIN}, sizeof(int64_t));
    agree(errand, values, size, NULL);
    errand_wait(errand);
}

void agree_on_argument(struct errand *errand, const char *name, int64_t value)
{
    int64_t bounds[] = {value, ~value};
    agree(errand, bounds, sizeof bounds, NULL);
    errand_wait(errand);
    if (bounds[0] != ~bounds[1])
        errand_note(errand, failure(MPI_ERR_NOT_SAME, "%s is not the same on every rank", name));
}
