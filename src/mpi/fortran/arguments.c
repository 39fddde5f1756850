#include "mpi/fortran/arguments.h"

#include "base/alloc.h"

#include <string.h>

struct scratch_block {
    struct scratch_block *next;
    void *words[];
};

void scratch_begin(struct scratch *scratch)
{
    scratch->blocks = NULL;
    scratch->used = 0;
}

void *scratch_take(struct scratch *scratch, size_t size)
{
    size_t words = size / sizeof(void *) + 1;
    if (words <= COUNT_OF(scratch->words) - scratch->used) {
        scratch->used += words;
        return &scratch->words[scratch->used - words];
    }
    struct scratch_block *block = xmalloc(sizeof *block + size);
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->words;
}

void scratch_end(struct scratch *scratch)
{
    while (scratch->blocks) {
        struct scratch_block *block = scratch->blocks;
        scratch->blocks = block->next;
        free(block);
    }
}

void *buffer_in(const void *buffer)
{
    if (is_sentinel(&sentinels.in_place, buffer))
        return face.in_place;
    if (is_sentinel(&sentinels.buffer_automatic, buffer))
        return face.buffer_automatic;
    return is_sentinel(&sentinels.bottom, buffer) ? MPI_BOTTOM : (void *)buffer;
}

void *buffer_out(void *buffer)
{
    return buffer == face.buffer_automatic ? (void *)sentinels.buffer_automatic.f08 : buffer;
}

/* Programs mistake one for the other, and C does not tell them apart. */
void *status_in(const void *status)
{
    bool ignored = is_sentinel(&sentinels.status_ignore, status) ||
                   is_sentinel(&sentinels.statuses_ignore, status);
    return ignored ? face.status_ignore : (void *)status;
}

int *weights_in(const int *weights)
{
    bool empty = is_sentinel(&sentinels.weights_empty, weights);
    if (empty || is_sentinel(&sentinels.unweighted, weights))
        return face_weights(empty);
    return (int *)weights;
}

void handle_give(enum kind kind, int *handle, void *given)
{
    if (given != HANDLE_UNSET)
        *handle = handle_out(kind, given);
}

void handle_update(enum kind kind, int *handle, void *given)
{
    int number = handle_out(kind, given);
    if (*handle != number)
        *handle = number;
}

void *handles_in(struct scratch *scratch, enum kind kind, const int *handles, int64_t count)
{
    if (face.handle_size == sizeof(int))
        return (void *)handles;
    void **array = scratch_take(scratch, count > 0 ? count * sizeof *array : 0);
    for (int64_t i = 0; i < count; i++)
        array[i] = handle_in(kind, handles[i]);
    return array;
}

void *handles_unset(struct scratch *scratch, int64_t count)
{
    size_t size = count > 0 ? count * face.handle_size : 0;
    return memset(scratch_take(scratch, size), -1, size);
}

void handles_out(enum kind kind, int *handles, const void *given, int64_t count)
{
    for (int64_t i = 0; given != handles && i < count; i++) {
        void *handle = HANDLE_UNSET;
        memcpy(&handle, (const char *)given + i * face.handle_size, face.handle_size);
        handle_give(kind, &handles[i], handle);
    }
}

int peer_count(int comm)
{
    MPI_Comm handle = handle_in(KIND_COMM, comm);
    int is_inter = false;
    int size = 0;
    if (PMPI_Comm_test_inter(handle, &is_inter) == MPI_SUCCESS)
        (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(handle, &size);
    return size;
}

int neighbor_count(int comm, bool outgoing)
{
    MPI_Comm handle = handle_in(KIND_COMM, comm);
    int topology = MPI_UNDEFINED;
    int count = 0;
    PMPI_Topo_test(handle, &topology);
    if (topology == face.cart) {
        PMPI_Cartdim_get(handle, &count);
        count *= 2;
    } else if (topology == face.graph) {
        int rank = 0;
        PMPI_Comm_rank(handle, &rank);
        PMPI_Graph_neighbors_count(handle, rank, &count);
    } else if (topology != MPI_UNDEFINED) {
        int other;
        int weighted;
        PMPI_Dist_graph_neighbors_count(handle, outgoing ? &other : &count,
                                        outgoing ? &count : &other, &weighted);
    }
    return count;
}

void indices_out(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] != MPI_UNDEFINED;
}

char *string_in(struct scratch *scratch, const char *string, size_t length)
{
    while (length > 0 && string[length - 1] == ' ')
        length--;
    char *copy = scratch_take(scratch, length + 1);
    memcpy(copy, string, length);
    copy[length] = '\0';
    return copy;
}

char *word_in(struct scratch *scratch, const char *string, size_t length)
{
    char *copy = string_in(scratch, string, length);
    return copy + strspn(copy, " ");
}

void string_out(char *string, size_t length, const char *given)
{
    size_t size = strnlen(given, length);
    memcpy(string, given, size);
    memset(string + size, ' ', length - size);
}
