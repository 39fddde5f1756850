/* Error handlers as objects. raise.c decides which one an error goes to, and calls it. */
#pragma once

#include "mpi/call/handle.h"

struct errhandler {
    MPI_Errhandler handle; /* valid for as long as anything holds the handler */
    int references;
    int given;               /* how many of the references are the user's */
    enum handle_kind serves; /* HANDLE_UNUSED if predefined */
    void (*function)(void);

    /* NULL, or a face's own way to call the function, which returns as face_call_errhandler does.
     */
    int (*call)(const struct errhandler *handler, enum handle_kind kind, void *owner, int error);
    void *state;
    void (*destroy)(void *state); /* or NULL. It must not call MPI */
};

extern struct errhandler errors_are_fatal;
extern struct errhandler errors_abort;
extern struct errhandler errors_return;

/* Returns NULL if the handle names none. */
struct errhandler *errhandler_find(MPI_Errhandler handle);

/* That of the predefined communicators, and of errors before there are any. */
struct errhandler *errhandler_initial(void);

/* Gives the caller one reference. */
struct errhandler *errhandler_create(enum handle_kind serves, void (*function)(void));
struct errhandler *errhandler_hold(struct errhandler *handler);
void errhandler_release(struct errhandler *handler);
