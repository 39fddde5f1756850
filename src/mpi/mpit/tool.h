/* What MPI_T's calls share: whether it is initialised, its handles, and how it gives results. They
 * hold the library's lock and need nothing else of it, so they work before MPI_Init and after
 * MPI_Finalize. A body returns one of MPI_T's own errors, which has no text. */
#pragma once

#include "base/list.h"
#include "mpi/call/body.h"

/* For the generated entry points: the first check of all but MPI_T_init_thread, and the code that
 * the user gets for an outcome. */
int check_tools_initialized(void);
int tool_code(int outcome);

/* The start of an object that the user has a handle of. Its release function is also its kind. */
struct tool_object {
    void *handle;
    void (*release)(struct tool_object *object);
};

/* Returns a handle that has never been used. The last MPI_T_finalize frees what is left. */
void *tool_add(struct tool_object *object, void (*release)(struct tool_object *object));

/* Returns NULL unless the handle names an object of that kind. */
void *tool_find(const void *handle, void (*release)(struct tool_object *object));

/* Takes away its handle, and releases it. */
void tool_free(struct tool_object *object);

/* Each of these gives a result unless the user has declined it. */

void tool_give_text(const char *text, char *out, int *room);
void tool_give_type(MPI_Datatype type, struct handles *datatype, MPI_T_enum *enumtype);

static inline void tool_give(int value, int *out)
{
    if (out)
        *out = value;
}
