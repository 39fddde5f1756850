/* What communicators, sessions, windows and files have in common: a handle, and what the user hangs
 * on it. It is the first member of each, so a handle finds either. */
#pragma once

#include "mpi/comm/errhandler.h"
#include "mpi/comm/info.h"

struct object {
    enum handle_kind kind;
    void *handle; /* the kind's null handle once it is retired */
    struct errhandler *errhandler;
    char *name;       /* or NULL */
    void *attributes; /* see call/attribute.h */
    struct info hints;
};

/* It has the handler that new files start with, and that gets the errors of no open file. */
extern struct object object_file_null;

/* Holds the handler. The handle is a predefined one, or NULL for a new one. */
void object_init(struct object *object, enum handle_kind kind, void *handle,
                 struct errhandler *handler);

/* Deletes the attributes, newest first. It fails if a callback does. */
int object_delete_attributes(struct object *object);

/* Takes away the handle and the attributes, with no callbacks. The rest lasts until object_destroy,
 * for operations that are still under way. */
void object_retire(struct object *object, void *null_handle);
void object_destroy(struct object *object);

void object_set_errhandler(struct object *object, struct errhandler *handler);

/* The name is copied, less its trailing spaces and what MPI_MAX_OBJECT_NAME has no room for. */
void object_set_name(struct object *object, const char *name);

static inline const char *object_name(const struct object *object)
{
    return object->name ? object->name : "";
}
