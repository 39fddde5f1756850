/* Carries Fortran's arguments to C and back. */
#pragma once

#include "mpi/fortran/face.h"

enum {
    STRING_MAX = MPI_MAX_LIBRARY_VERSION_STRING /* the longest that any call gives */
};

/* mpi_f08 may leave ierror out. */
static inline void give_error(int *ierror, int error)
{
    if (ierror)
        *ierror = error;
}

/* Memory that lasts for one call. */
struct scratch {
    struct scratch_block *blocks;
    size_t used;
    void *words[64];
};

void scratch_begin(struct scratch *scratch);
void *scratch_take(struct scratch *scratch, size_t size);
void scratch_end(struct scratch *scratch);

/* These give C's constant for a sentinel, and any other address as it is. */
void *buffer_in(const void *buffer);
void *status_in(const void *status);
int *weights_in(const int *weights);

/* Gives mpi_f08's MPI_BUFFER_AUTOMATIC for C's. */
void *buffer_out(void *buffer);

/* A C handle that a call has not written. Fortran's is then left as it was. */
#define HANDLE_UNSET ((void *)-1) /* NOLINT(performance-no-int-to-ptr) */

void handle_give(enum kind kind, int *handle, void *given);

/* Writes only a change, since the program may have passed a constant. */
void handle_update(enum kind kind, int *handle, void *given);

/* Arrays of C's handles. */
void *handles_in(struct scratch *scratch, enum kind kind, const int *handles, int64_t count);
void *handles_unset(struct scratch *scratch, int64_t count);
void handles_out(enum kind kind, int *handles, const void *given, int64_t count);

/* The lengths of the arrays that a collective takes; 0 if the communicator cannot have any. */
int peer_count(int comm);
int neighbor_count(int comm, bool outgoing);

/* Makes them count from 1. MPI_UNDEFINED stays, and as a count means none. */
void indices_out(int *indices, int count);

/* Strings are padded with blanks. A word loses those that begin it, too. */
char *string_in(struct scratch *scratch, const char *string, size_t length);
char *word_in(struct scratch *scratch, const char *string, size_t length);
void string_out(char *string, size_t length, const char *given);
