#include "mpi/mpit/tool.h"

#include "base/map.h"
#include "gen/bodies.h"
#include "mpi/call/library.h"
#include "mpi/call/text.h"

static int users;
static struct map objects;        /* by handle */
static uintptr_t last_handle = 1; /* which is MPI_T_PVAR_ALL_HANDLES */

int check_tools_initialized(void)
{
    return users > 0 ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}

/* The checks that MPI_T shares with the rest of MPI all give MPI_ERR_ARG. */
int tool_code(int outcome)
{
    return face_code_out(outcome == MPI_ERR_ARG ? MPI_T_ERR_INVALID : outcome);
}

void *tool_add(struct tool_object *object, void (*release)(struct tool_object *object))
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI's own form */
    *object = (struct tool_object){(void *)++last_handle, release};
    map_put(&objects, &object->handle, sizeof object->handle, object);
    return object->handle;
}

void *tool_find(const void *handle, void (*release)(struct tool_object *object))
{
    struct tool_object *object = map_get(&objects, &handle, sizeof handle);
    return object && object->release == release ? object : NULL;
}

void tool_free(struct tool_object *object)
{
    map_remove(&objects, &object->handle, sizeof object->handle);
    object->release(object);
}

void tool_give_text(const char *text, char *out, int *room)
{
    if (!room)
        return;
    if (!out)
        *room = 0;
    text_give_sized(text, out, room);
}

void tool_give_type(MPI_Datatype type, struct handles *datatype, MPI_T_enum *enumtype)
{
    if (datatype)
        face_handle_put(HANDLE_DATATYPE, datatype, 0, type);
    if (enumtype)
        *enumtype = MPI_T_ENUM_NULL;
}

int api_t_init_thread(int required, int *provided)
{
    if (!thread_level_name(required))
        return MPI_T_ERR_INVALID;
    *provided = required;
    users++;
    return MPI_SUCCESS;
}

/* Releasing one object may free others. */
int api_t_finalize(void)
{
    if (--users > 0)
        return MPI_SUCCESS;
    while (objects.count > 0)
        tool_free(map_next(&objects, NULL)->value);
    map_clear(&objects, NULL);
    return MPI_SUCCESS;
}

/* Of events and of their sources. */
int api_t_count_none(int *num)
{
    *num = 0;
    return MPI_SUCCESS;
}
