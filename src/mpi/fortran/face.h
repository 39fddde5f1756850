/* What differs between the Fortran libraries. Each is the same objects and one face, over the C
 * library of that face, which it calls by the standard's names.
 *
 * Those calls are declared by Skiff's mpi.h, where a handle is a pointer. MPICH's are integers, and
 * ride in the low half of one, in an argument or in memory. A status is the same words in Fortran
 * as in C, and the logicals are 0 and 1, so neither needs converting. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum kind {
    KIND_COMM,
    KIND_DATATYPE,
    KIND_ERRHANDLER,
    KIND_FILE,
    KIND_GROUP,
    KIND_INFO,
    KIND_MESSAGE,
    KIND_OP,
    KIND_REQUEST,
    KIND_SESSION,
    KIND_WIN,
};

/* One of the program's. */
typedef void procedure(void);

/* From Fortran's handle to C's, and back. */
void *handle_in(enum kind kind, int handle);
int handle_out(enum kind kind, void *handle);

/* These return what C may call for the program's operator, or its handler of that kind's errors. */
procedure *face_operator(procedure *function);
procedure *face_errhandler(enum kind kind, procedure *function);

/* A constant that is known by its address: in mpif.h and the module mpi, and in mpi_f08. */
struct sentinel {
    const void *plain;
    const void *f08;
};

static inline bool is_sentinel(const struct sentinel *sentinel, const void *address)
{
    return address == sentinel->plain || address == sentinel->f08;
}

struct sentinels {
    struct sentinel bottom;
    struct sentinel in_place;
    struct sentinel buffer_automatic;
    struct sentinel status_ignore;
    struct sentinel statuses_ignore;
    struct sentinel errcodes_ignore;
    struct sentinel unweighted;
    struct sentinel weights_empty;
    struct sentinel argv_null;
    struct sentinel argvs_null;
};

extern const struct sentinels sentinels;

/* Defines a variable that the program may define too, as a common block. Then its own is used. */
#define COMMON_BLOCK __attribute__((aligned(32)))

/* C's constants. */
int *face_weights(bool empty);

struct face {
    size_t handle_size; /* in an array */
    size_t status_size;
    int comm_self; /* Fortran's */
    void *in_place;
    void *buffer_automatic;
    void *status_ignore;
    bool shares_state; /* a generalized request's is the program's variable, and not a copy */
    int cart;
    int graph;
    int keyval_shift; /* what Fortran's predefined keys have more than C's */
    int win_base;
    int win_size;
    int integer_keyvals[10]; /* the other predefined keys */
};

extern const struct face face;
